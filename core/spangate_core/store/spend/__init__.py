"""The ledger, and the answers that it paid for."""

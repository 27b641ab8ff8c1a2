"""The plain records that pass between stages and into the store."""

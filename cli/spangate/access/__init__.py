"""How a command gets at the store, its key, sealed content and paid models."""

"""What stands between a store's traffic and a verdict. Nothing here writes, or quotes a prompt."""

"""What proves to a provider who is calling: one file a kind."""

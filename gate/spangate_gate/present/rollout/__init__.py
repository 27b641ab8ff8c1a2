"""What a person needs to act on a pass. Nothing here changes any routing."""

"""What has arrived and is not yet a call."""

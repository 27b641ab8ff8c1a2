"""Where the application's money goes, and which of its models are retiring."""

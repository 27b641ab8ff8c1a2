"""From spooled requests to whole calls."""

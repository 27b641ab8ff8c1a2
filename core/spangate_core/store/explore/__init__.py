"""What is tried on open cases and on live traffic."""

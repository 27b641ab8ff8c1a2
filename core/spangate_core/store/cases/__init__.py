"""Calls, and the conversations and cases that they make."""

"""Propose assertions from the answers that a task has recorded."""

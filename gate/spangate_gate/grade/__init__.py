"""From two answers to a difference: assertions, then a judge."""

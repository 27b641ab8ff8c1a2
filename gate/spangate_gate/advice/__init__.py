"""Advice on a task's assertions from its unsealed cases: which to use, and if they are any good."""

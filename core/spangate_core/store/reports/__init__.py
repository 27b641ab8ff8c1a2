"""Bounded reads across the store, for people who look at it."""

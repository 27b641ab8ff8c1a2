"""Evolve a model's system prompt with gepa. See ``docs/experiments.md``."""

"""Measure a judge against people's labels."""

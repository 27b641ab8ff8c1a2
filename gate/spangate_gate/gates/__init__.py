"""Declared tests on sealed cases: draw, run, watch and schedule them."""

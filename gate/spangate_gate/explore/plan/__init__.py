"""From the bill to gates: shortlist cheaper models for each use, screen them, and write it down."""

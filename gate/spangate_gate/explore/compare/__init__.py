"""Choose among models, from replays of open cases that are already paid for."""

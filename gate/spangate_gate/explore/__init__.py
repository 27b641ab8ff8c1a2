"""Work on open cases, which finds the candidate for a gate."""

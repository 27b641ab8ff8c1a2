"""A model that grades answers, and the measurement against people that lets a verdict use it."""

"""What waits for people: reviews for a gate, and labels for a judge."""

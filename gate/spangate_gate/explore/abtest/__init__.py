"""Compare two live arms on recorded outcomes and cost. It reads no content."""

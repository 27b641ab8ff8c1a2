"""Work on the whole store: retention, erasure and copying."""

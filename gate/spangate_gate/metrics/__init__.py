"""The series of the gate, for Prometheus."""

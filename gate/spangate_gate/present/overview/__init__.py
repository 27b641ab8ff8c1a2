"""Which part of the bill can be cut: the answer on the first page, in ``status`` and in Grafana."""

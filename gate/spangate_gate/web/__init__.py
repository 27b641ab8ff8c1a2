"""The pages and ``/api/v1``: two renderings of the records in ``views``."""

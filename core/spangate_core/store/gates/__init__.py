"""Gates, their tests, and the sealed pairs behind each verdict."""

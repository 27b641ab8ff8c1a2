"""What every listener and channel needs: addresses, tokens and TLS."""

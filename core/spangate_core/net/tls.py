"""Read certificates at start, where a bad file can still be named."""

import ssl
from pathlib import Path

from spangate_core.config.network import Tls
from spangate_core.errors import ConfigError


def read_identity(tls: Tls) -> tuple[bytes, bytes]:
    """Return a server's key and certificate chain, as PEM."""
    pair = _read(tls.key_file), _read(tls.cert_file)
    try:
        # A password, or OpenSSL would ask the terminal for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls.cert_file, tls.key_file, "")
    except ssl.SSLError:
        raise ConfigError(
            f"{tls.cert_file} and {tls.key_file} are not a PEM certificate and its unencrypted key."
        ) from None
    return pair


def read_authority(ca_file: Path) -> bytes:
    authority = _read(ca_file)
    try:
        ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise ConfigError(f"{ca_file} holds no PEM certificate.") from None
    return authority


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None

"""The secret behind placeholders. Everything that writes to one store must use the same one."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from spangate_core.config import Config
from spangate_core.errors import ConfigError

VARIABLE = "SPANGATE_REDACTION_KEY"
FILE_NAME = "redaction.key"
_MIN_LENGTH = 16
_HOW = "Make one with `openssl rand -hex 32`."


def load_key(
    config: Config,
    environment: Mapping[str, str],
    *,
    shared: bool = False,
    recorded: str | None = None,
) -> bytes:
    """As ``find_key``, but generate one where there is none yet."""
    while (key := find_key(config, environment, shared=shared, recorded=recorded)) is None:
        with _reported(path := config.data_dir / FILE_NAME):
            _generate(path)
    return key


def find_key(
    config: Config,
    environment: Mapping[str, str],
    *,
    shared: bool = False,
    recorded: str | None = None,
) -> bytes | None:
    """Return the key from the environment or, on SQLite, the one kept in the data folder.

    ``recorded`` is the store's fingerprint. No new key could match it, so a lack is a fault.
    """
    origin, key = VARIABLE, environment.get(VARIABLE, "").strip().encode()
    if not key:
        if shared:
            raise ConfigError(
                f"{VARIABLE} is not set, and a sidecar needs its hub's key: the same variable, "
                f"or {FILE_NAME} in the hub's data_dir. {_HOW}"
            )
        if config.store:
            raise ConfigError(
                f"{VARIABLE} is not set, and a shared store needs it. Give the key that filled "
                "the store. For a new store, make one with `openssl rand -hex 32`."
            )
        with _reported(path := config.data_dir / FILE_NAME):
            # A link to a key that is not mounted is a fault, and no place for a new key.
            if path.exists() or path.is_symlink():
                origin, key = str(path), path.read_bytes().strip()
            elif recorded:
                raise ConfigError(
                    f"the redaction key is missing: this store was filled under the one with "
                    f"fingerprint {recorded}. Restore {path}, or set {VARIABLE} to it."
                )
            else:
                return None
    if len(key) < _MIN_LENGTH:
        raise ConfigError(
            f"{origin}: a key under {_MIN_LENGTH} characters can be guessed, "
            f"and placeholders reversed with it. {_HOW}"
        )
    return key


def key_fingerprint(key: bytes) -> str:
    return hmac.digest(key, b"fingerprint", "sha256")[:8].hex()


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check data_dir.") from None


def _generate(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Linked into place when whole (and with mode 0600), so that racing processes agree on one.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)

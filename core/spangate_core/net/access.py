"""Who may use a listener. Tokens come from the environment, and each has one role."""

import base64
import hashlib
import hmac
from collections.abc import Mapping
from enum import StrEnum

from spangate_core.config.settings import Settings
from spangate_core.config.values import is_loopback
from spangate_core.errors import ConfigError

_MIN_LENGTH = 16


class Role(StrEnum):
    INGEST = "ingest"
    READ = "read"
    LABEL = "label"
    ADMIN = "admin"

    @property
    def variable(self) -> str:
        return f"SPANGATE_{self.name}_TOKEN"


INGEST_ROLES = (Role.INGEST,)
API_ROLES = (Role.READ, Role.LABEL, Role.ADMIN)
ONLY_THE_OWNER = (
    "Without tokens, this is open only to the user who runs Spangate. To let others in, set "
    f"`{Role.ADMIN.variable}`, `{Role.READ.variable}` or `{Role.LABEL.variable}`."
)


class Tokens:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._roles: dict[bytes, Role] = {}
        for role in Role:
            # Several at once, so that a token can be replaced without a gap.
            for token in filter(
                None, map(str.strip, environment.get(role.variable, "").split(","))
            ):
                if len(token) < _MIN_LENGTH or not (token.isascii() and token.isprintable()):
                    raise ConfigError(
                        f"{role.variable}: a token has at least {_MIN_LENGTH} ASCII characters. "
                        "Make one with `openssl rand -hex 32`."
                    )
                if (first := self._roles.setdefault(_hashed(token), role)) is not role:
                    raise ConfigError(f"{role.variable} repeats {first.variable}. Make another.")

    def guard(self, roles: tuple[Role, ...]) -> bool:
        """Whether a listener for these roles asks for a token: it does once any has one."""
        return not set(roles).isdisjoint(self._roles.values())

    def role_of(self, authorization: str | None) -> Role | None:
        """Compare with every token in constant time. Hashing first hides their lengths too."""
        scheme, _, token = (authorization or "").partition(" ")
        scheme, token = scheme.lower(), token.strip()
        given = _hashed(_password(token) if scheme == "basic" else token)
        matches = [role for known, role in self._roles.items() if hmac.compare_digest(known, given)]
        # Basic is for the Langfuse SDK, which sends its secret key so. A browser would remember
        # such a password and send it unasked, so it opens nothing but ingest.
        allowed = {"bearer": list(Role), "basic": [Role.INGEST]}.get(scheme, [])
        return matches[0] if matches and matches[0] in allowed else None

    def sign(self, token: str, message: bytes) -> str:
        """Return what shows, without giving it away, that the holder of ``token`` was here."""
        return _signed(_hashed(token.strip()), message)

    def signer(self, message: bytes, signature: str) -> Role | None:
        """Return the role of the token that signed ``message``, unless it has been replaced."""
        given = signature.encode(errors="replace")
        matches = [
            role
            for known, role in self._roles.items()
            if hmac.compare_digest(_signed(known, message).encode(), given)
        ]
        return matches[0] if matches else None


def require_guarded(settings: Settings, listener: str, roles: tuple[Role, ...]) -> None:
    config, guarded = settings.config, Tokens(settings.environment).guard(roles)
    if not (guarded or config.insecure or is_loopback(getattr(config.listen, listener).host)):
        raise config.fault(
            ("listen", listener),
            f"this address is not loopback, so it needs a token. Set {roles[-1].variable}, "
            "or `insecure: true` on a network that you trust.",
        )


def header_from(environment: Mapping[str, str], variable: str) -> str:
    """Return a variable's value, which is to be sent in a header."""
    value = environment.get(variable, "").strip()
    if not value:
        raise ConfigError(f"{variable} is not set. Set it in the environment or in .env.")
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{variable} is sent as a header, so it must be one line of ASCII.")
    return value


def bearer_from(environment: Mapping[str, str], variable: str) -> str:
    """Present the first of a list, since a sidecar may share the hub's secret during a rotation."""
    return f"Bearer {header_from(environment, variable).partition(',')[0].strip()}"


def _password(credentials: str) -> str:
    try:
        return base64.b64decode(credentials, validate=True).decode().partition(":")[2]
    except ValueError:
        return ""


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _signed(hashed: bytes, message: bytes) -> str:
    return hmac.new(hashed, message, "sha256").hexdigest()

"""Values with a syntax of their own: durations, sizes, addresses, schedules and patterns."""

import ipaddress
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import re2
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

MAX_NAME_LENGTH = 128

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?"
_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def parse_duration(value: object) -> float:
    text = str(value).strip()
    if text == "0":
        return 0.0
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError("expected a duration with its unit, such as 500ms, 10s, 5m, 1h or 30d.")
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text))


def parse_size(value: object) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower())
    if not found or (unit := _BYTES.get(found[2] or "b")) is None:
        raise ValueError("expected a size, such as 512KiB, 64MiB or 1GiB.")
    return int(float(found[1]) * unit)


def as_list(value: object) -> list[object]:
    """One value may stand for a list of it."""
    return value if isinstance(value, list) else [value]


def spelling(value: object) -> str:
    """YAML reads ``2`` and ``true`` as a number and a boolean; a sender may use strings."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, value: object) -> Self:
        found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", str(value))
        if not found or int(found[3]) > 65535:
            raise ValueError("expected host:port, such as 127.0.0.1:4317 or '[::1]:4317'.")
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Schedule:
    """Either an interval in seconds or a cron expression in UTC."""

    interval: float = 0.0
    cron: str | None = None

    @classmethod
    def parse(cls, value: object) -> Self:
        text = str(value).strip()
        try:
            if len(text.split()) == 5:
                next(CronSim(text, datetime.now(UTC)))
                return cls(cron=text)
            if (interval := parse_duration(text)) >= 1:
                return cls(interval=interval)
        except (CronSimError, StopIteration, ValueError):
            pass
        raise ValueError("expected an interval from 1s, such as 1h, or cron, such as '0 3 * * *'.")

    def after(self, moment: float) -> float:
        if self.cron is None:
            return moment + self.interval
        return next(CronSim(self.cron, datetime.fromtimestamp(moment, UTC))).timestamp()


def checked_pattern(pattern: str) -> Any:
    """Compile a pattern of the config, or say what is wrong with it."""
    if "\b" in pattern:
        raise ValueError("in double quotes, \\b is a backspace. Put the pattern in single quotes.")
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"not an RE2 pattern ({cause}). RE2 has no look-around or back-references."
        ) from None


def _check_pattern(pattern: str) -> str:
    if checked_pattern(pattern).search("") is not None:
        raise ValueError("the pattern matches the empty string. Use + where it has *.")
    return pattern


def _check_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"a name has 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name):
        raise ValueError("expected the name of a variable, such as OPENAI_API_KEY, not a key.")
    return name


def _check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("expected a URL, such as http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(
            "the URL is stored and shown, so it cannot hold credentials or a query. "
            "Name the secret's variable in api_key_env, or for `forward` in token_env."
        )
    return url.rstrip("/")


Duration = Annotated[float, BeforeValidator(parse_duration)]
Size = Annotated[int, BeforeValidator(parse_size)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
Url = Annotated[str, AfterValidator(_check_url)]
Name = Annotated[str, AfterValidator(_check_name)]
Variable = Annotated[str, AfterValidator(_check_variable)]
Usd = Annotated[Decimal, Field(ge=0, le=10**9)]
JsonMap = dict[str, JsonValue]

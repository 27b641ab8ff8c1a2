"""Find, read and validate the config."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from dotenv.parser import parse_stream
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from spangate_core.config.network import Destination, Listen
from spangate_core.config.schema import Config
from spangate_core.config.section import FOLDER, KeyFault, Section
from spangate_core.config.source import ConfigSource, read_text, read_yaml
from spangate_core.config.values import Address, parse_duration
from spangate_core.errors import ConfigError

DEFAULT_FILE = Path("spangate.yaml")
#: Holds the token that this process presents to another Spangate.
CLIENT_TOKEN = "SPANGATE_TOKEN"

S = TypeVar("S", bound=Section)

_MAPPING = "expected a mapping of keys to values."
_AMOUNT = "expected a plain number of dollars, such as 2.50."
_MESSAGES = {
    "missing": "this key is required.",
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "expected a list.",
    "string_type": "expected text. Put it in single quotes.",
    "path_type": "expected a path. Put it in single quotes.",
    "float_parsing": "expected a plain number, such as 0.05.",
    "decimal_type": _AMOUNT,
    "decimal_parsing": _AMOUNT,
}


def read_environment(process: Mapping[str, str], config_file: Path | None) -> dict[str, str]:
    """Return the process's variables over those of ``.env``, here and beside the config."""
    variables: dict[str, str] = {}
    for folder in (Path(), (config_file or DEFAULT_FILE).parent):
        if (path := folder / ".env").is_file():
            variables |= _read_dotenv(path)
    return variables | dict(process)


def _read_dotenv(path: Path) -> Iterator[tuple[str, str]]:
    for name, value, (text, line), unreadable in parse_stream(io.StringIO(read_text(path))):
        if name and value is not None:
            yield name, value
        # Other lines may be meant for another program. Skipping ours would change the store or key.
        elif (name or unreadable) and "SPANGATE_" in text:
            line += text.removesuffix(text.lstrip()).count("\n")
            raise ConfigError(f"{path}:{line}: expected NAME=value, with any quotes closed.")


def load_config(path: Path | None, environment: Mapping[str, str]) -> Config:
    """Load ``path``, or else ``spangate.yaml`` if there is one, or else the defaults."""
    if path is None and DEFAULT_FILE.exists():
        path = DEFAULT_FILE
    elif path is None and (misnamed := DEFAULT_FILE.with_suffix(".yml")).exists():
        # Running on the defaults would skip its redaction rules.
        raise ConfigError(f"{misnamed} is not read. Rename it to {DEFAULT_FILE}, or use --config.")
    data, source = read_yaml(path) if path else ({}, ConfigSource())
    folder = path.parent if path else Path()
    try:
        config = Config.model_validate(data, context={FOLDER: folder})
    except ValidationError as error:
        faults = dict.fromkeys(_describe(detail, source) for detail in error.errors())
        raise ConfigError("\n".join(faults)) from None
    config._source = source
    return _overridden(_located(config, folder), environment)


def _located(config: Config, folder: Path) -> Config:
    """Paths in a config are relative to it."""

    def located(section: S, *keys: str) -> S:
        paths = {key: folder / path for key in keys if (path := getattr(section, key))}
        return section.model_copy(update=paths)

    nested: dict[str, object] = {
        "tls": config.tls and located(config.tls, "cert_file", "key_file"),
        "forward": [located(destination, "ca_file") for destination in config.forward],
    }
    if (ner := config.redaction.ner) and (folder / ner.model).is_dir():
        ner = ner.model_copy(update={"model": str((folder / ner.model).absolute())})
        nested["redaction"] = config.redaction.model_copy(update={"ner": ner})
    return located(config, "data_dir", "price_list").model_copy(update=nested)


def _overridden(config: Config, environment: Mapping[str, str]) -> Config:
    """These let a pod keep its secret out of the file, and a sidecar do without a file."""

    def given(
        prefix: str, keys: Iterable[str], parse: Callable[[str], object]
    ) -> dict[str, object]:
        found = {}
        for key in keys:
            if value := environment.get(variable := f"{prefix}_{key.upper()}"):
                try:
                    found[key] = parse(value)
                except ValueError as error:
                    raise ConfigError(f"{variable}: {error}") from None
        return found

    addresses = given("SPANGATE_LISTEN", Listen.model_fields, Address.parse)
    return config.model_copy(
        update={
            **given("SPANGATE", ["shutdown_timeout"], parse_duration),
            "data_dir": Path(environment.get("SPANGATE_DATA_DIR") or config.data_dir),
            "store": environment.get("SPANGATE_STORE", "").strip() or config.store,
            "listen": config.listen.model_copy(update=addresses),
        }
    )


def destination_from(
    option: str, url: str, environment: Mapping[str, str], **keys: object
) -> Destination:
    """Describe another Spangate that is named on the command line."""
    keys |= {"endpoint": url, "token_env": CLIENT_TOKEN if environment.get(CLIENT_TOKEN) else None}
    if url.startswith("https:"):
        keys["ca_file"] = environment.get("SPANGATE_CA_FILE") or None
    try:
        return Destination.model_validate(keys)
    except ValidationError as error:
        raise ConfigError(_describe(error.errors()[0], ConfigSource(option))) from None


def describe_flag(error: ValidationError) -> str:
    """For a section whose keys were given on the command line."""
    _, key, message = _describe(error.errors()[0], ConfigSource()).split(": ", 2)
    return f"--{key.replace('_', '-')}: {message}"


def _describe(detail: ErrorDetails, source: ConfigSource) -> str:
    path, cause = detail["loc"], detail.get("ctx", {}).get("error")
    if isinstance(cause, KeyFault):
        path += cause.path
    plain = re.sub(r"^\w+ should", "must", detail["msg"]).rstrip(".") + "."
    message = str(cause) if isinstance(cause, ValueError) else _MESSAGES.get(detail["type"], plain)
    return source.describe(tuple(key for key in path if key != "[key]"), message)

"""The clouds' own libraries, which are optional."""

import importlib.util

from spangate_core.errors import ConfigError

_MODULES = {"azure": "azure.identity", "bedrock": "boto3", "vertex": "google.auth"}


def require_extra(extra: str) -> None:
    try:
        found = importlib.util.find_spec(_MODULES[extra])
    except ModuleNotFoundError:  # Its parent is missing too.
        found = None
    if not found:
        raise ConfigError(f"a provider needs the {extra} extra. Run `pip install '.[{extra}]'`.")

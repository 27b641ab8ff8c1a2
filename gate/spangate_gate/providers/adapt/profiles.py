"""Look a model up in pydantic-ai's profiles.

The import takes a second, so it waits for the first model that the library knows about.
"""

import importlib
import os
from collections.abc import Mapping
from typing import Any

from spangate_gate.providers.extras import require_extra

Profile = Mapping[str, Any]


def profile_of(maker: str, name: str) -> Profile:
    return getattr(_module(f"profiles.{maker}"), f"{maker}_model_profile")(name) or {}


def bedrock_profile_of(name: str) -> Profile:
    require_extra("bedrock")
    return _module("providers.bedrock").BedrockProvider.model_profile(name) or {}


def _module(name: str) -> Any:
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    return importlib.import_module(f"pydantic_ai.{name}")

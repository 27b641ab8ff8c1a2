"""The base of every config section, and how a fault points at its key."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

KeyPath = tuple[str | int, ...]
#: In the context of a validation: the folder of the config file.
FOLDER = "folder"


class KeyFault(ValueError):
    """A fault at ``path`` below the section being validated."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.path = path


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence with the nearest valid name, or else all of them."""
    names = sorted(known)
    if near := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f'Did you mean "{near[0]}"?'
    return f"Choose from: {', '.join(names)}." if names else "None is defined."


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Paths in a config are relative to it."""
    return Path((info.context or {}).get(FOLDER, "")) / path


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if data is None:  # A heading whose keys are all commented out.
            return {}
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                raise KeyFault((key,), f"unknown key. {suggest(str(key), known)}")
        return {key: value for key, value in data.items() if value is not None}

"""The config together with the environment that it was read in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from spangate_core.config import Config, load_config, read_environment


# Compared by identity, so that what is built from one reading can be cached until the next.
@dataclass(frozen=True, slots=True, eq=False)
class Settings:
    config: Config
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def load(cls, path: Path | None) -> Self:
        environment = read_environment(os.environ, path)
        return cls(load_config(path, environment), environment)

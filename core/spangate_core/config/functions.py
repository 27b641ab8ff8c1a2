"""A Python function that the config names. Nothing here imports it, or its package."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import ValidationInfo

from spangate_core.config.imports import own_imports, spec_of
from spangate_core.config.section import beside_config
from spangate_core.errors import ConfigError


@dataclass(frozen=True)
class SourceCode:
    file: Path
    text: bytes
    #: What its relative imports start from.
    package: str
    #: The user's own modules that it imports: by name, each one's file and source.
    imports: dict[str, tuple[Path, bytes]]

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.text).hexdigest()

    @cached_property
    def imported_sha256(self) -> dict[str, str]:
        return {name: hashlib.sha256(text).hexdigest() for name, (_, text) in self.imports.items()}


@dataclass(frozen=True)
class Function:
    #: A file or a module, as it is written in the config.
    place: str
    name: str
    file: Path | None

    @classmethod
    def parse(cls, value: object, info: ValidationInfo) -> Self:
        place, _, name = str(value).rpartition(":")
        if name.isidentifier() and place.endswith(".py"):
            return cls(place, name, beside_config(Path(place), info).absolute())
        if name.isidentifier() and all(part.isidentifier() for part in place.split(".")):
            return cls(place, name, None)
        raise ValueError("expected file.py:name or package.module:name.")

    def __str__(self) -> str:
        return f"{self.place}:{self.name}"

    @cached_property
    def code(self) -> SourceCode:
        """Read on first use, which a sidecar never makes, and only once: what is hashed is run."""
        file = self.file or self._module_file()
        package = "" if self.file else self.place
        if file.name != "__init__.py":
            package = package.rpartition(".")[0]
        try:
            text = file.read_bytes()
            return SourceCode(file, text, package, own_imports(file, text, package))
        except OSError as error:
            raise self.fault(
                f"cannot read {error.filename}: {error.strerror}. A path is relative to the config."
            ) from None

    def fault(self, cause: str) -> ConfigError:
        return ConfigError(f'python assertion "{self}": {cause}')

    def _module_file(self) -> Path:
        spec = spec_of(self.place)
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            raise self.fault(
                f"no module {self.place} with Python source is installed. "
                "Install it, add its folder to PYTHONPATH, or name it as file.py:name."
            )
        return Path(spec.origin)

"""Dataclasses that only the type checker keeps frozen, for those that are made for every span.

Python sets each field of a frozen one through a call, which makes it four times as slow to build.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def unchanging(*, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    return dataclass(slots=True, unsafe_hash=True, kw_only=kw_only)

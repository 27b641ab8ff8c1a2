"""A route: who may use it, what it is asked, and what answers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from spangate_core.net.access import Role

READERS = Role.READ, Role.ADMIN
LABELLERS = Role.LABEL, Role.ADMIN
EVERY_ROLE = Role.READ, Role.LABEL, Role.ADMIN
ADMINS = (Role.ADMIN,)


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    #: ``None`` needs no token.
    roles: tuple[Role, ...] | None
    #: Takes the site or the visitor, and then what was asked, as its annotations say.
    handler: Callable[..., Awaitable[Any]]

    @property
    def types(self) -> tuple[Any, Any, Any]:
        """Of the handler's two arguments, and of its result."""
        hints = [*get_type_hints(self.handler).values()]
        return hints[0], hints[1], hints[-1]

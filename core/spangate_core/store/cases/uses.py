"""The names of a task's uses, and which calls ``TASK`` or ``TASK/USE`` stands for.

``calls.use`` holds a key, which is the name that the use was found under. It never changes; the
config can show it under another name, alone or with others.
"""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, and_, exists, func, select

from spangate_core.config import Config
from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_core.store.engine import tallies
from spangate_core.store.engine.sharing import shared
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import calls, cases, uses


class Unmatched(StrEnum):
    """The keys of calls that fit no template."""

    FREE_CHAT = "free-chat"
    OTHER = "other"
    OTHER_JSON = "other-json"
    OTHER_TOOLS = "other-tools"
    NO_CONTENT = "no-content"
    EMBEDDINGS = "embeddings"


UNMATCHED = frozenset(map(str, Unmatched))


@dataclass(frozen=True, slots=True)
class Scope:
    """A task, or one of its uses."""

    task: str
    #: ``None`` for the whole task.
    keys: frozenset[str] | None = None

    @classmethod
    def of(cls, given: "Scope | str") -> "Scope":
        """Text is a stored task's own name."""
        return cls(given) if isinstance(given, str) else given

    @property
    def of_calls(self) -> ColumnElement[bool]:
        ours = calls.c.task == self.task
        return ours if self.keys is None else and_(ours, calls.c.use.in_(sorted(self.keys)))

    @property
    def of_cases(self) -> ColumnElement[bool]:
        """A case is in the use of the call that supplies its request."""
        ours = cases.c.task == self.task
        if self.keys is None:
            return ours
        own = calls.alias()
        source = own.c.trace_id == cases.c.trace_id, own.c.span_id == cases.c.span_id
        return and_(ours, exists().where(*source, own.c.use.in_(sorted(self.keys))))

    def holds(self, task: str, use: str) -> bool:
        return task == self.task and (self.keys is None or use in self.keys)


def name_of(config: Config, task: str, key: str) -> str:
    """Return the name to show for a key, after the config's renames and merges."""
    named = config.exact_task(task).uses
    return next((name for name, keys in named.items() if key in keys), key)


def keys_of(config: Config, task: str, name: str) -> frozenset[str]:
    """A key that was renamed still stands for its own calls, unless another use took its name."""
    given = config.exact_task(task).uses.get(name, [])
    is_own = not given or name_of(config, task, name) == name
    return frozenset([*given, name] if is_own else given)


def scope_of(connection: Connection, config: Config, name: str) -> Scope:
    """A task's own name may hold a slash, and goes first. The use need not exist yet."""
    task, _, use = name.rpartition("/")
    if not (task and use):
        return Scope(name)
    held, own = _tasks(connection), config.exact_task(name)
    if name in held or own.match or own.match_prompt or task not in {*held, *config.tasks}:
        return Scope(name)
    return Scope(task, keys_of(config, task, use))


def require(connection: Connection, config: Config, name: str) -> Scope:
    """Return the scope of a name that a person gave, or say what there is instead."""
    scope = scope_of(connection, config, name)
    if scope.keys is None:
        known = {*_tasks(connection), *config.tasks, *(g.task for g in config.gates.values())}
        if name not in known:
            raise SpangateError(f'there is no task "{name}". {suggest(name, known)}')
    elif missing := why_missing(connection, config, name):
        raise SpangateError(missing)
    return scope


def why_missing(connection: Connection, config: Config, name: str) -> str | None:
    """If ``name`` is a use that no stored call has, say which there are."""
    scope = scope_of(connection, config, name)
    if scope.keys is None or connection.scalar(select(calls.c.id).where(scope.of_calls).limit(1)):
        return None
    found = names_in(connection, config, scope.task)
    there = f"Its uses are: {', '.join(found)}." if found else "It has no calls yet."
    return f'task "{scope.task}" has no use "{name.rpartition("/")[2]}". {there}'


def task_of(connection: Connection, name: str) -> str:
    """Return the task of ``TASK`` or ``TASK/USE``, for a caller that has no config."""
    held, above = _tasks(connection), name.rpartition("/")[0]
    return above if name not in held and above in held else name


def is_within(name: str, task: str) -> bool:
    """Whether ``name`` is that task, or one of its uses."""
    return task in (name, name.rpartition("/")[0])


def keys_in(connection: Connection, task: str) -> list[str]:
    """Return the keys that some stored call of a task has, without reading every call."""
    found = connection.scalars(select(uses.c.key).where(uses.c.task == task)).all()
    keys, ours = sorted({*found, *UNMATCHED}), calls.c.task == task
    held = connection.execute(select(*(exists().where(ours, calls.c.use == key) for key in keys)))
    return [key for key, has_calls in zip(keys, held.one(), strict=True) if has_calls]


def names_in(connection: Connection, config: Config, task: str) -> list[str]:
    return sorted({name_of(config, task, key) for key in keys_in(connection, task)})


def count_calls(connection: Connection, config: Config, task: str) -> dict[str, int]:
    """Return a task's stored calls by the name of their use, the biggest first."""
    query = select(calls.c.use, func.count()).where(calls.c.task == task, calls.c.use.is_not(None))
    counted: dict[str, int] = {}
    for key, count in connection.execute(query.group_by(calls.c.use)):
        name = name_of(config, task, key)
        counted[name] = counted.get(name, 0) + count
    return dict(sorted(counted.items(), key=lambda each: (-each[1], each[0])))


@shared
def _tasks(connection: Connection) -> set[str]:
    return set(tallies.by_first_label(connection, Tally.CALLS))

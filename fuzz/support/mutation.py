"""Change JSON so that it stays JSON, also where it is nested in strings."""

import ast
import contextlib
import copy
import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

ROOT = Path(__file__).parents[2]
_AWKWARD: list[Any] = [
    *(None, True, False, 0, -1, 0.5, 2**31, 2**63 - 1, -(2**63), 2**64 - 1, 2**64, 10**400),
    *(1e18, 1e308, float("inf"), float("nan"), [], {}, [[]], [{}], [None], {"": None}),
    *("", " ", "\0", "a\0b", "\ud83d", "\udc00", "🙂", "²", "٣", "x" * 3000, "null", "[", '{"'),
    *("1e999", "-1", "9" * 30, "9" * 5000, "NaN", "9999-12-31T23:59:59-23:00", "0001-01-01"),
]
_DEPTHS = 20, 44, 100, 240, 250, 300


class Mutator:
    def __init__(self, *folders: str) -> None:
        """The literals in the Python files of ``folders`` are the words that it tries."""
        files = (file for folder in folders for file in sorted((ROOT / folder).rglob("*.py")))
        literals = [literal for file in files for literal in _literals(file)]
        self._words = sorted({each for each in literals if isinstance(each, str)})
        self._structures = [each for each in literals if not isinstance(each, str)]

    def mutate(self, data: bytes, rng: Random) -> bytes | None:
        """Change one line of JSON lines. Returns ``None`` for anything else."""
        lines = data.splitlines() or [b""]
        index = rng.randrange(len(lines))
        try:
            lines[index] = json.dumps(self._changed(json.loads(lines[index]), rng)).encode()
        except (ValueError, RecursionError):
            return None
        return b"\n".join(lines)

    def _changed(self, value: Any, rng: Random) -> Any:
        places = list(_places([value]))
        root = places[0][0]
        holder, key = rng.choice(places)
        found = holder[key]
        if isinstance(found, str) and found.startswith(("{", "[")) and rng.random() < 0.8:
            with contextlib.suppress(ValueError):
                holder[key] = json.dumps(self._changed(json.loads(found), rng))
                return root[0]
        other_holder, other_key = rng.choice(places)
        near = other_holder[other_key]
        pools = [_AWKWARD, _AWKWARD, self._words, self._structures, [near]]
        new = copy.deepcopy(rng.choice(rng.choice(pools)))
        match rng.randrange(10):
            case 0 if holder is not root:
                del holder[key]
            case 1 | 2 if isinstance(holder, dict):
                holder[self._key_like(key, rng)] = new
            case 1 | 2 if holder is not root:
                holder.insert(key, rng.choice([new, found]))
            case 3 if isinstance(holder, dict):
                holder[self._key_like(key, rng)] = holder.pop(key)
            case 4:
                holder[key] = rng.choice([[found], {rng.choice(self._words): found}])
            case 5 if isinstance(found, str):
                holder[key] = found[: rng.randint(0, len(found))] + rng.choice(["", "\0", "\ud83d"])
            case 6:
                holder[key] = json.dumps(rng.choice([found, new]))
            case 7 if rng.random() < 0.2:
                for _ in range(rng.choice(_DEPTHS)):
                    holder[key] = [holder[key]]
            case _:
                holder[key] = new
        return root[0]

    def _key_like(self, key: str, rng: Random) -> str:
        word, prefix = rng.choice(self._words), key[: key.rfind(".") + 1]
        return rng.choice([word, word, prefix + word, key + rng.choice(["\0", "\ud83d", ".0"])])


def _places(holder: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(holder, dict | list):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            yield from _places(holder[key])


def _literals(file: Path) -> Iterator[Any]:
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Dict | ast.List):
            with contextlib.suppress(ValueError, TypeError):
                yield json.loads(json.dumps(ast.literal_eval(node)))
        elif isinstance(node, ast.Constant) and isinstance(word := node.value, str):
            yield from [word] if " " not in word else []

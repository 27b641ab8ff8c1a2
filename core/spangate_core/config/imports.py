"""Find the user's own modules that a piece of code imports. Nothing here imports them."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


def spec_of(module: str, folder: Path | None = None) -> ModuleSpec | None:
    """Step by step, since `find_spec` of a dotted name imports the packages above it."""
    top, *below = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # Such as __main__.
        spec = None
    spec = spec or PathFinder.find_spec(top, [str(folder)] if folder else [])
    for part in below:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec


def own_imports(file: Path, text: bytes, package: str) -> dict[str, tuple[Path, bytes]]:
    """Return each one's file and source by its name, however far down it is imported.

    Of what is installed, only ``package`` is the user's own.
    """
    found: dict[str, tuple[Path, bytes]] = {}
    waiting, seen = [*_named_in(text, package)], set[str]()
    while waiting:
        top = (name := waiting.pop()).partition(".")[0]
        if name in seen or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        spec = spec_of(name, file.parent)
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            continue
        path = Path(spec.origin)
        if top == package.partition(".")[0] or _INSTALLED.isdisjoint(path.parts):
            found[name] = path, path.read_bytes()
            within = name if path.name == "__init__.py" else name.rpartition(".")[0]
            waiting += _named_in(found[name][1], within)
    return found


def _named_in(text: bytes, package: str) -> Iterator[str]:
    """With the packages above each, and what may be only a name within a module."""
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError):  # Loading it says so.
        return
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        start = []
        if isinstance(node, ast.ImportFrom):
            start += package.rsplit(".", node.level - 1)[:1] if node.level else []
            start += [node.module or ""]
        for each in node.names:
            parts = ".".join(filter(None, [*start, each.name])).split(".")
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))

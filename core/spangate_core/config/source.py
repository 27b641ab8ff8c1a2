"""A YAML file that remembers the line of each key."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from spangate_core.config.section import KeyPath
from spangate_core.errors import ConfigError

_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True, slots=True)
class ConfigSource:
    name: str = "config"
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def describe(self, path: KeyPath, message: str) -> str:
        """Return ``file:line: key.path: message``, with the line of the nearest key given."""
        keys = tuple(map(str, path))
        known = (keys[:end] for end in range(len(keys), 0, -1) if keys[:end] in self.lines)
        line = f":{self.lines[nearest]}" if (nearest := next(known, None)) else ""
        return ": ".join(filter(None, [self.name + line, ".".join(keys), message]))


class _Loader(yaml.SafeLoader):
    """Types values as JSON does. YAML 1.1 reads 010 as 8, 1:30 as 90, NO as false, 1e-3 as text."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for _type, _spelling in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _type, re.compile(rf"({_spelling})\Z"), None)


def read_text(path: Path, if_absent: str = "Check the path.") -> str:
    """Read UTF-8, or the UTF-16 that PowerShell writes, with any line endings."""
    try:
        raw = path.read_bytes()
        return re.sub(r"\r\n?", "\n", raw.decode(json.detect_encoding(raw)))
    except FileNotFoundError:
        raise ConfigError(f"{path}: no such file. {if_absent}") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def read_yaml(path: Path) -> tuple[Any, ConfigSource]:
    text, source = read_text(path, "`spangate init` writes a config."), ConfigSource(str(path))
    return parse_yaml(text, source), source


def parse_yaml(text: str, source: ConfigSource) -> Any:
    """Fill in ``source`` with the line of each key."""
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return {}
        _note_lines(root, (), source, set())
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold a password.
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        hint = _hint(problem, text)
        raise ConfigError(f"{source.name}{line}: not valid YAML: {problem}.{hint}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{source.name}: holds control characters. Save it as UTF-8.") from None
    except (ValueError, KeyError, AttributeError):  # How PyYAML fails on "!!bool maybe".
        raise ConfigError(
            f"{source.name}: a value does not fit its !!tag. Remove the tag."
        ) from None


def _hint(problem: str, text: str) -> str:
    if "'\\t'" in problem:
        return " Indent with spaces, not tabs."
    if "escape" in problem:
        return " Put text with backslashes in single quotes."
    for number, line in enumerate(text.split("\n"), 1):
        if "\xa0" in line:
            return f" Line {number} has a no-break space. Retype it."
    return ""


def _note_lines(node: yaml.Node, path: KeyPath, source: ConfigSource, seen: set[int]) -> None:
    if id(node) in seen:  # An alias: its keys have their lines where the anchor is.
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key, _ in node.value:
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"  # A key is a name, even 1.10 or null.
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(str(index), item, item) for index, item in enumerate(node.value)]
    else:
        return
    for name, start, child in children:
        here, line = (*path, name), start.start_mark.line + 1
        first = source.lines.get(here)
        source.lines[here] = line
        if first is not None:
            # YAML would keep the last one, and silently drop a budget or a redaction rule.
            raise ConfigError(source.describe(here, f"already given on line {first}. Keep one."))
        _note_lines(child, here, source, seen)

"""Add entries to ``spangate.yaml`` by insertion alone, so that what the user wrote stays."""

import json
import math
import os
import shutil
import tempfile
import textwrap
from collections.abc import Mapping
from pathlib import Path

import yaml
from pydantic import ValidationError

from spangate_core.config import Config
from spangate_core.config.section import FOLDER
from spangate_core.config.source import ConfigSource, parse_yaml
from spangate_core.errors import ConfigError
from spangate_core.records.calls import JsonObject


def add_to_config(path: Path, additions: Mapping[str, JsonObject]) -> None:
    """Replace the file whole, and only by one that says what it did, with the additions."""
    target = path.resolve()
    try:
        raw = target.read_bytes() if target.exists() else b""
        encoding = json.detect_encoding(raw)
        text = with_additions(raw.decode(encoding), additions, str(path))
        _require_valid(text, path)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            (draft := Path(folder, target.name)).write_bytes(text.encode(encoding))
            if target.exists():
                shutil.copymode(target, draft)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise _by_hand(f"{path} cannot be written: {error.strerror}", additions) from None


def with_additions(text: str, additions: Mapping[str, JsonObject], name: str) -> str:
    old = parse_yaml(text, ConfigSource(name)) or {}
    wanted = old | {key: (old.get(key) or {}) | entries for key, entries in additions.items()}
    for section, entries in additions.items():
        at, inserted = _insertion(text, section, entries)
        text = text[:at] + inserted.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[at:]
        try:
            found = parse_yaml(text, ConfigSource(name))
        except ConfigError:
            break
    else:
        if found == wanted:
            return text
    raise _by_hand(f"{name} is laid out in a way that cannot be added to safely", additions)


def _insertion(text: str, section: str, entries: JsonObject) -> tuple[int, str]:
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        return _on_a_new_line(text, len(text), _block({section: entries}, 0))
    keys = [key.value for key, _ in root.value]
    if section not in keys:
        if root.flow_style:
            return _in_braces(text, root, {section: entries})
        indent = root.value[0][0].start_mark.column
        return _on_a_new_line(text, root.end_mark.index, "\n" + _block({section: entries}, indent))
    key, value = root.value[keys.index(section)]
    if isinstance(value, yaml.MappingNode) and value.flow_style:
        return _in_braces(text, value, entries)
    following = [each.start_mark.index for each, _ in root.value[keys.index(section) + 1 :]]
    own = text[: following[0] if following else root.end_mark.index]
    # Comments at the margin, and empty lines, belong to what comes next.
    lines = own.rstrip(" ").splitlines(keepends=True)
    while not lines[-1].strip() or lines[-1].startswith("#"):
        lines.pop()
    filled = isinstance(value, yaml.MappingNode)
    indent = value.value[0][0].start_mark.column if filled else key.start_mark.column + 2
    return _on_a_new_line(text, sum(map(len, lines)), _block(entries, indent))


def _on_a_new_line(text: str, at: int, block: str) -> tuple[int, str]:
    return at, block if not at or text[at - 1] in "\r\n" else f"\n{block}"


def _in_braces(text: str, mapping: yaml.MappingNode, entries: JsonObject) -> tuple[int, str]:
    """As JSON, which is YAML too, so that a config that is JSON stays so."""
    inner = json.dumps(entries, ensure_ascii=False)[1:-1]
    return text.find("{", mapping.start_mark.index) + 1, f"{inner}, " if mapping.value else inner


def _block(entries: Mapping[str, object], indent: int) -> str:
    dumped = yaml.safe_dump(dict(entries), sort_keys=False, allow_unicode=True, width=math.inf)
    return textwrap.indent(dumped, " " * indent)


def _require_valid(text: str, path: Path) -> None:
    try:
        Config.model_validate(parse_yaml(text, ConfigSource()), context={FOLDER: path.parent})
    except ValidationError:
        raise ConfigError(
            f"{path} would not be valid, and was left alone. Was it edited meanwhile?"
        ) from None


def _by_hand(problem: str, additions: Mapping[str, JsonObject]) -> ConfigError:
    return ConfigError(f"{problem}. It was left alone; add this to it:\n\n{_block(additions, 0)}")

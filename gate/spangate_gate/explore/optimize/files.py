"""Hand a prompt over: its file, a diff, and the model entry that uses it."""

import difflib
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.digest import digest
from spangate_gate.explore.optimize.models import Cast
from spangate_gate.explore.optimize.reflection import visible
from spangate_gate.explore.optimize.target import Target


@dataclass(frozen=True, slots=True, kw_only=True)
class Written:
    name: str
    #: The entry under that name; and the same as it is pasted.
    entry: JsonObject
    yaml: str
    diff: str
    prompt_file: str
    diff_file: str
    entry_file: str


def require_writable(folder: Path) -> None:
    """It is not made yet: a search that finds nothing leaves nothing behind."""
    whole = folder.absolute()
    nearest = next(each for each in (whole, *whole.parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SpangateError(f"{folder}: not a folder that can be written. Name another with --out.")


def write(cast: Cast, target: Target, text: str, folder: Path, config_folder: Path) -> Written:
    """The name follows the text, so a rerun finds its own files, and other files are left alone."""
    # A task's name can come from telemetry, which must not choose a path.
    words = re.sub(r"[^A-Za-z0-9]+", "-", f"{cast.model[:24]} {cast.task[:24]}").strip("-")
    stem = f"{words or 'prompt'}-{digest(text)[:6]}"
    old, new = visible(target.seed).splitlines(), text.splitlines()
    lines = difflib.unified_diff(old, new, "before", "after", lineterm="")
    diff = "".join(f"{line}\n" for line in lines)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            paths = [folder / f"{name}.{ending}" for ending in ("txt", "diff", "yaml")]
            entry = _entry(cast, target, text, _as_seen_from(config_folder, paths[0]))
            pasted = yaml.safe_dump({"models": {name: entry}}, sort_keys=False, width=1000)
            contents = dict(zip(paths, (f"{text}\n", diff, pasted), strict=True))
            if _is_free(cast, name, text) and _put(contents):
                break
    except OSError as error:
        raise SpangateError(
            f"{folder}: {error.strerror}. Run it again with another --out; nothing is paid twice."
        ) from None
    prompt_file, diff_file, entry_file = map(str, paths)
    return Written(
        name=name,
        entry=entry,
        yaml=pasted,
        diff=diff,
        prompt_file=prompt_file,
        diff_file=diff_file,
        entry_file=entry_file,
    )


def _entry(cast: Cast, target: Target, text: str, file: str) -> JsonObject:
    model, setting = cast.config.models[cast.model], target.setting(text)
    assert setting is not None
    entry = model.model_dump(mode="json", exclude_defaults=True, exclude={"system_prompt"})
    if "price" in entry:
        rates = {name: float(rate) for name, rate in entry["price"].items()}
        entry["price"] = {name: int(r) if r.is_integer() else r for name, r in rates.items()}
    rest = setting.model_dump(mode="json", exclude_defaults=True, exclude={"text"})
    if setting.templates[1].variables and setting.old_text is None:
        rest["literal"] = True
    return entry | {"system_prompt": {"file": file, **rest}}


def _as_seen_from(config_folder: Path, path: Path) -> str:
    base, whole = config_folder.resolve(), path.parent.resolve() / path.name
    return (whole.relative_to(base) if whole.is_relative_to(base) else whole).as_posix()


def _is_free(cast: Cast, name: str, text: str) -> bool:
    taken = cast.config.models.get(name)
    return taken is None or bool(taken.system_prompt and taken.system_prompt.text == text)


def _put(contents: dict[Path, str]) -> bool:
    """Write the files that are missing, unless another holds something else."""
    there = [path for path in contents if os.path.lexists(path)]
    if not all(path.is_file() and path.read_bytes() == contents[path].encode() for path in there):
        return False
    for path in contents.keys() - there:
        with path.open("xb") as file:
            file.write(contents[path].encode())
    return True

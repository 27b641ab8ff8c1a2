"""``spangate redact``."""

import contextlib
import json
import secrets
import sys
from collections import Counter
from pathlib import Path

from spangate.output.render import print_json
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.redact import Redactor, load_key
from spangate_core.redact.documents import is_json
from spangate_core.redact.key import FILE_NAME, VARIABLE


def run(path: Path | None, text: str | None, file: Path | None, *, as_json: bool) -> None:
    settings = Settings.load(path)
    key, matches = _existing_key(settings), Counter[str]()
    redactor = Redactor(
        key or secrets.token_bytes(32), settings.config, lambda rule: matches.update([rule])
    )
    raw = _read(text, file)
    lines = raw.splitlines(keepends=True)
    is_jsonl = all(is_json(line) for line in lines if line.strip())
    redacted = b"".join(map(redactor.data, lines if is_jsonl else [raw]))
    if as_json:
        shown = redacted.decode(errors="replace")
        print_json({"text": shown, "matches": dict(matches), "temporary_key": key is None})
        return
    sys.stdout.buffer.write(redacted if text is None else redacted + b"\n")
    sys.stdout.buffer.flush()
    counts = ", ".join(f"{count:,} {rule}" for rule, count in matches.most_common())
    notes = [f"Replaced {counts or 'nothing'}."]
    if matches and key is None:
        notes.append("There is no key yet, so stored placeholders will have other digits.")
    if not settings.config.redaction.ner:
        notes.append("About half of the names in prose are only found with redaction.ner.")
    print(*notes, file=sys.stderr)


def _existing_key(settings: Settings) -> bytes | None:
    config, environment = settings.config, settings.environment
    on_disk = not config.store and (config.data_dir / FILE_NAME).exists()
    if on_disk or environment.get(VARIABLE, "").strip():
        return load_key(config, environment)
    return None


def _read(text: str | None, file: Path | None) -> bytes:
    if text is not None and file is not None:
        raise SpangateError("give a text or --file, not both.")
    if text is not None:
        return text.encode(errors="surrogateescape")
    name = file or "standard input"
    try:
        raw = file.read_bytes() if file else sys.stdin.buffer.read()
    except OSError as error:
        raise SpangateError(f"{name}: {error.strerror}. Name a text file.") from None
    with contextlib.suppress(UnicodeError):
        content = raw.decode(json.detect_encoding(raw), "surrogateescape")
        # Compressed data would come out unchanged, and look as if it held nothing.
        if "\0" not in content and not raw.startswith(b"\x28\xb5\x2f\xfd"):
            return content.encode(errors="surrogateescape")
    raise SpangateError(f"{name} is not text. Unpack it, or save it as UTF-8.")

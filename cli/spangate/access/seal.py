"""Sealed content needs a reason, which is logged with who gave it."""

import getpass
import os
import re
import sys
import time
from collections.abc import Sequence

from spangate.access.store_key import key_for
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.calls import Call, JsonObject
from spangate_core.redact import Redactor
from spangate_core.store import Database, Lane
from spangate_core.store.engine import audit
from spangate_core.store.gates import seal
from spangate_core.text import one_line

_CONTENT = "messages", "tools", "response_format", "output", "expected"
_KIND_OF_ERROR = re.compile(r"[A-Za-z0-9_.]{1,64}")


class Seal:
    """One command's dealings with the sealed partition."""

    def __init__(
        self, settings: Settings, action: str, task: str | None, reason: str | None
    ) -> None:
        if reason is not None:
            require_reason(reason)
        self._settings = settings
        self._action, self._subject, self._reason = action, task or "*", reason
        self._logged = False
        self._withheld = 0

    async def open(self, store: Database, sealed: Sequence[tuple[Call, str | None]]) -> None:
        """Put on record that these calls and their cases are to be shown, before any of them is."""
        if self._reason is None or not sealed:
            return
        if not self._logged:
            redactor = Redactor(await key_for(store, self._settings), self._settings.config)
            opening = entry(self._action, as_logged(self._reason, redactor), self._subject)
            await store.commit(Lane.GATES, audit.record, opening)
            self._logged = True
        await store.commit(Lane.CURATION, seal.mark_opened, sealed, time.time())

    def shown(self, record: JsonObject) -> JsonObject:
        if not record["sealed"] or self._reason is not None:
            return record
        self._withheld += 1
        shown = {key: None if key in _CONTENT else value for key, value in record.items()}
        # Stop sequences are prompt text, and a provider's error message can quote the prompt.
        shown["params"] = {k: v for k, v in record["params"].items() if isinstance(v, int | float)}
        if record.get("error") and not _KIND_OF_ERROR.fullmatch(record["error"]):
            shown["error"] = "error"
        return shown

    def say_what_was_withheld(self) -> None:
        if self._withheld:
            note = f"Sealed content is withheld for {self._withheld:,}; --reason opens it."
            print(note, file=sys.stderr)


def require_reason(reason: str) -> None:
    if not reason.strip():
        raise SpangateError("--reason is empty. Say why the sealed partition is opened.")


def as_logged(reason: str, redactor: Redactor) -> str:
    return one_line(redactor.text(reason), seal.LONGEST_REASON)


def entry(action: str, reason: str, subject: str = "*") -> audit.Opening:
    return audit.Opening(
        at=time.time(), actor=user(), action=action, subject=subject, reason=reason
    )


def user() -> str:
    if named := os.environ.get("SPANGATE_ACTOR", "").strip():  # In CI, the login says nothing.
        return one_line(named, 128)
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user need not have a name.
        return f"uid {os.getuid()}"

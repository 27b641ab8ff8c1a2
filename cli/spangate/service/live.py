"""The settings in force. They follow the config file, and a bad file keeps the old ones."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge

from spangate_core.clock import wait
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError
from spangate_core.logs import describe

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_FIXED = "listen", "tls", "store", "data_dir"


class Live:
    def __init__(
        self,
        path: Path,
        load: Callable[[], Settings],
        check: Callable[[Settings], None],
        registry: CollectorRegistry,
    ) -> None:
        self._path = path
        self._load = load
        self._check = check
        self._tried = self._content()
        self._had_content = bool(self._tried)
        self.current = load()
        check(self.current)
        self._ended = asyncio.Event()
        self._stopped = False
        self._successful = Gauge(
            "spangate_config_last_reload_successful",
            "0 while the config file is not wholly in force.",
            registry=registry,
        )
        #: Why the file is not wholly in force, if it is not.
        self.rejected: str | None = None
        self._successful.set_function(lambda: self.rejected is None)

    async def generations(self) -> AsyncIterator[tuple[Settings, asyncio.Event]]:
        """Yield the settings, with an event that is set once they are replaced or all stops."""
        while not self._stopped:
            yield self.current, self._ended

    async def follow(self, stop: asyncio.Event) -> None:
        """Poll the content: a ConfigMap swaps a symlink, which a watch on the file would miss."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self.reload)
        previous = self._tried
        while not await wait(stop, _POLL_SECONDS):
            # The same twice running, or a file that is half written could lose a redaction rule.
            if (content := self._content()) == previous != self._tried:
                self.reload()
            previous = content
        self._stopped = True
        self._ended.set()

    def reload(self) -> None:
        if self._stopped:
            return
        old, self._tried = self.current, self._content()
        try:
            if self._had_content and not self._tried:
                raise ConfigError(f"{self._path} is missing or empty.")
            new = self._load()
            config, fixed = _keeping_what_is_fixed(old.config, new.config)
            self._check(new := replace(new, config=config))
        except Exception as error:
            log.exception("the config was not reloaded; the old one stays in force")
            self.rejected = describe(error)
            return
        self.rejected = f"a change of {', '.join(fixed)} takes a restart." if fixed else None
        if fixed:
            log.warning("these keys change only at a restart", extra={"keys": fixed})
        self.current, self._had_content = new, bool(self._tried)
        self.start_over()
        log.info("config reloaded")

    def start_over(self) -> None:
        """End this generation, and begin one with the current settings."""
        self._ended.set()
        self._ended = asyncio.Event()

    def _content(self) -> bytes:
        try:
            return self._path.read_bytes().strip()
        except OSError:
            return b""


def _keeping_what_is_fixed(old: Config, new: Config) -> tuple[Config, list[str]]:
    kept = {key: getattr(old, key) for key in _FIXED}
    changed = [key for key, value in kept.items() if getattr(new, key) != value]
    if new.limits.request_size != old.limits.request_size:
        changed.append("limits.request_size")
        kept["limits"] = new.limits.model_copy(update={"request_size": old.limits.request_size})
    return new.model_copy(update=kept), changed

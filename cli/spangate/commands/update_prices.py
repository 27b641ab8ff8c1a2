"""``spangate update-prices``."""

from pathlib import Path

import httpx
from genai_prices.update_prices import DEFAULT_UPDATE_URL

from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.prices import price_list


def run(path: Path | None, source: str | None) -> None:
    config, source = Settings.load(path).config, source or DEFAULT_UPDATE_URL
    remote = source.lower().startswith(("http://", "https://"))
    new = price_list.replace_with(config, _fetch(source) if remote else _read(source), source)
    print(
        f"Wrote the new list, with {len(new):,} entries, to {price_list.path_of(config)}. "
        "Send SIGHUP to a running service, or restart it."
    )


def _fetch(url: str) -> bytes:
    try:
        return httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx.HTTPStatusError as error:
        cause = f"it answered {error.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).rstrip(".") or type(error).__name__
    raise SpangateError(
        f"{url} could not be fetched: {cause}. The prices in use are unchanged. "
        "You can download it elsewhere, and name the file."
    )


def _read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise SpangateError(f"{file} cannot be read: {error.strerror}.") from None

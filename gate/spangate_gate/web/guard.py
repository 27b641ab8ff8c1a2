"""Keep out other sites that are open in the same browser."""

import ipaddress
import re
from http import HTTPStatus

from starlette.requests import Request

from spangate_core.config import Config
from spangate_gate.web.refusal import HttpError

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under no-referrer, a browser sends our own forms with "Origin: null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d{1,5})?", re.ASCII)


def require_own_host(request: Request, config: Config) -> None:
    """Whoever owns a name can point it at this machine, and then read it as their own site."""
    found = _HOST.fullmatch(request.headers.get("host", "").lower())
    host = (found[1] or found[2]) if found else ""
    if host not in ("localhost", config.listen.web.host.lower(), *config.web.hosts):
        try:
            ipaddress.ip_address(host)
        except ValueError:
            raise HttpError(
                HTTPStatus.FORBIDDEN,
                "Spangate does not answer to this host name. If the name is yours, "
                "list it in the config: `web: {hosts: [NAME]}`.",
            ) from None


def require_own_origin(request: Request) -> None:
    """Another site may link to a page, and do nothing else. Another port is another site."""
    headers = request.headers
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site is None:  # Browsers send it only over TLS and to loopback.
        own = origin is None or origin.partition("://")[2].lower() == headers["host"].lower()
    else:
        followed = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        own = site in ("same-origin", "none") or followed
    if not own:
        raise HttpError(HTTPStatus.FORBIDDEN, "Another site made this request, so it was refused.")

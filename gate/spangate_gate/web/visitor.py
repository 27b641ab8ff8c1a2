"""Who is asking: the role of their token, and the name that goes on record."""

import functools
import hmac
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from spangate_core.clock import DAY
from spangate_core.config.settings import Settings
from spangate_core.config.values import MAX_NAME_LENGTH, is_loopback
from spangate_core.net.access import API_ROLES, ONLY_THE_OWNER, Role, Tokens
from spangate_core.net.local_users import is_owner
from spangate_core.text import one_line
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site

_LIFETIME = 30 * DAY
_SESSION, _NAME = "session", "name"
_MOST_NAMES = 5


@functools.lru_cache(1)
def _tokens(settings: Settings) -> Tokens:
    return Tokens(settings.environment)


@dataclass(frozen=True, slots=True)
class Visitor:
    site: Site
    request: Request

    @property
    def needs_token(self) -> bool:
        return _tokens(self.site.settings()).guard(API_ROLES)

    def require_served(self) -> None:
        config, scope = self.site.config, self.request.scope
        if self.needs_token or config.insecure:
            return
        if not is_loopback(config.listen.web.host):
            raise HttpError(
                HTTPStatus.FORBIDDEN,
                "`listen.web` is not a loopback address, so the pages need a token. Set "
                f"`{Role.ADMIN.variable}`, `{Role.READ.variable}` or `{Role.LABEL.variable}`, "
                "or `insecure: true` on a network that you trust.",
            )
        if not (scope["client"] and is_owner(scope["client"][1], scope["server"][1])):
            raise HttpError(HTTPStatus.FORBIDDEN, ONLY_THE_OWNER)

    @property
    def role(self) -> Role | None:
        if not self.needs_token:
            return Role.ADMIN
        tokens = _tokens(self.site.settings())
        # A single-sign-on proxy may put a token of its own in the header.
        if (role := tokens.role_of(self.request.headers.get("authorization"))) in API_ROLES:
            return role
        ends, _, signature = self._cookie(_SESSION).partition(".")
        role = tokens.signer(self._keyed(ends), signature)
        return role if role in API_ROLES and self.site.clock() < int(ends) else None

    def sign_in(self, token: str, response: Response) -> bool:
        tokens = _tokens(self.site.settings())
        if tokens.role_of(f"Bearer {token}") not in API_ROLES:
            return False
        ends = str(int(self.site.clock() + _LIFETIME))
        self._set(response, _SESSION, f"{ends}.{tokens.sign(token, self._keyed(ends))}")
        return True

    def sign_out(self, response: Response) -> None:
        for cookie in _SESSION, _NAME:
            self._set(response, cookie, "")

    @property
    def vouched(self) -> str:
        """The name that a single-sign-on proxy gives."""
        header = self.site.config.web.user_header
        value = self.request.headers.get(header, "") if header else ""
        return value.encode("latin-1").decode(errors="replace").strip()

    async def name(self, typed: str = "", *, seat: str = "") -> str:
        """Return it redacted, or nothing if the person has yet to be asked."""
        known = self._names()
        seated = (name for name in known if self.seat_of(name) == seat)
        given = self.vouched or typed.strip() or next(seated, known[0] if known else "")
        return given and one_line(await self.site.redacted(given), MAX_NAME_LENGTH)

    async def person(self, typed: str = "", *, seat: str = "") -> str:
        """Return a name that a review or a label can be stored under."""
        if not (name := await self.name(typed, seat=seat)):
            raise HttpError(HTTPStatus.BAD_REQUEST, "Give your name first. Nothing was changed.")
        (await self.site.book()).require_person(name)
        return name

    def seat_of(self, name: str) -> str:
        """Stands for a name in a tab's address. To another browser it means nothing."""
        return self._keyed(f"seat {name.casefold()}").hex()[:8]

    def remember(self, name: str, response: Response) -> None:
        others = (each for each in self._names() if each.casefold() != name.casefold())
        self._set(response, _NAME, "\n".join([name, *others][:_MOST_NAMES]))

    def _names(self) -> list[str]:
        """Those given in this browser, the newest first."""
        return self._cookie(_NAME).splitlines()

    def _keyed(self, text: str) -> bytes:
        """Under the store's key, so that a stolen cookie is no help in guessing a token."""
        return hmac.digest(self.site.key, b"pages " + text.encode(errors="replace"), "sha256")

    def _cookie_name(self, kind: str) -> str:
        # Cookies know no ports, and two stores on one host must not sign each other out.
        return f"spangate_{kind}_{self._keyed('cookie').hex()[:8]}"

    def _cookie(self, kind: str) -> str:
        return unquote(self.request.cookies.get(self._cookie_name(kind), ""))

    def _set(self, response: Response, kind: str, value: str) -> None:
        behind_tls = self.request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            self._cookie_name(kind),
            quote(value, safe=""),
            max_age=_LIFETIME if value else 0,
            secure=behind_tls or self.site.config.tls is not None,
            httponly=True,
            # Not strict, so that a link in an alert opens its page. No GET changes anything.
            samesite="lax",
        )

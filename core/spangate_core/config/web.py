"""The config of the pages and of ``/api/v1``."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from spangate_core.config.network import HeaderName
from spangate_core.config.section import Section


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", host, re.ASCII):
        raise ValueError("expected a host name alone, such as spangate.example.com.")
    return host.lower()


class Web(Section):
    hosts: list[Annotated[str, AfterValidator(_check_host)]] = Field(
        default=[],
        description="The host names that the pages answer to, beside `localhost` and IP addresses.",
    )
    user_header: HeaderName | None = Field(
        default=None, description="The header in which a single-sign-on proxy names the person."
    )

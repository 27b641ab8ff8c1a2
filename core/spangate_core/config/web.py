"""The config of the pages and of ``/api/v1``."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

import re
from typing import Annotated

from pydantic import AfterValidator

from spangate_core.config.network import HeaderName
from spangate_core.config.section import Section


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", host, re.ASCII):
        raise ValueError("expected a host name alone, such as spangate.example.com.")
    return host.lower()


class Web(Section):
    #: The names that the pages answer to, beside ``localhost`` and IP addresses.
    hosts: list[Annotated[str, AfterValidator(_check_host)]] = []
    #: Where a single-sign-on proxy puts the person's name.
    user_header: HeaderName | None = None

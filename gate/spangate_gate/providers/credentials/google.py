"""A token for Google's application default credentials."""

import os
from collections.abc import Mapping
from typing import Any

import httpx

from spangate_gate.providers.credentials.cloud import CloudIdentity

_KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GoogleIdentity(CloudIdentity):
    extra = "vertex"
    missing = (
        "no Google credentials; give the pod an identity, "
        "or run `gcloud auth application-default login`"
    )

    def _find(self) -> Any:
        import google.auth

        if path := self._environment.get(_KEY_FILE):
            os.environ[_KEY_FILE] = path  # The library takes it in no other way.
        return google.auth.default(scopes=_SCOPES)[0]

    def _proof(self, found: Any, request: httpx.Request) -> Mapping[str, str]:
        from google.auth.transport.requests import Request

        if not found.valid:
            found.refresh(Request())
        headers: dict[str, str] = {}
        found.apply(headers)
        return headers

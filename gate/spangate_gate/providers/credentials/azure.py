"""A token from Microsoft Entra, for the identity that azure-identity finds."""

from collections.abc import Mapping
from typing import Any

import httpx

from spangate_gate.providers.adapt.hosts import host_of
from spangate_gate.providers.credentials.cloud import CloudIdentity

_WITH_A_SECRET = "AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"


class AzureIdentity(CloudIdentity):
    extra = "azure"
    missing = "no Entra token; give the pod an identity, run `az login`, or set api_key_env"

    def _find(self) -> Any:
        from azure import identity

        stated = [self._environment.get(name) for name in _WITH_A_SECRET]
        if all(stated):
            credential = identity.ClientSecretCredential(*stated)
        else:
            credential = identity.DefaultAzureCredential()
        cloud = "us" if host_of(self._provider.base_url).endswith(".azure.us") else "com"
        scope = f"https://cognitiveservices.azure.{cloud}/.default"
        # It keeps the token until that is about to expire, which the CLI's credential does not.
        return identity.get_bearer_token_provider(credential, scope)

    def _proof(self, found: Any, request: httpx.Request) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {found()}"}

"""What proves to a provider who is calling: one file a kind."""

from collections.abc import Mapping

from spangate_core.config import Provider
from spangate_gate.providers.api import Credential
from spangate_gate.providers.credentials.aws import AwsIdentity
from spangate_gate.providers.credentials.azure import AzureIdentity
from spangate_gate.providers.credentials.cloud import CloudIdentity
from spangate_gate.providers.credentials.google import GoogleIdentity
from spangate_gate.providers.credentials.key import ApiKey

_IDENTITIES: dict[str, type[CloudIdentity]] = {
    "aws": AwsIdentity,
    "azure": AzureIdentity,
    "google": GoogleIdentity,
}


def credential_of(
    name: str, provider: Provider, environment: Mapping[str, str], key_header: str | None
) -> Credential:
    if provider.identity:
        return _IDENTITIES[provider.identity](provider, environment)
    return ApiKey(name, provider, environment, key_header)

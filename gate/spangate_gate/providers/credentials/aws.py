"""AWS Signature Version 4, with the credentials that boto3 finds."""

from collections.abc import Mapping
from typing import Any

import httpx

from spangate_gate.providers.credentials.cloud import CloudIdentity

_ARGUMENTS = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "profile_name": "AWS_PROFILE",
}


class AwsIdentity(CloudIdentity):
    extra = "bedrock"
    missing = (
        "no AWS credentials; give the pod a role, sign in with the AWS CLI, or set api_key_env"
    )

    def _find(self) -> Any:
        import boto3
        from botocore.exceptions import NoCredentialsError

        stated = {name: self._environment.get(each) or None for name, each in _ARGUMENTS.items()}
        session = boto3.Session(region_name=self._provider.region, **stated)
        if (credentials := session.get_credentials()) is None:
            raise NoCredentialsError
        return credentials

    def _proof(self, found: Any, request: httpx.Request) -> Mapping[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        # Only the headers that no proxy on the way has reason to change.
        headers = {"Content-Type": request.headers["Content-Type"]}
        signed = AWSRequest(request.method, str(request.url), headers, request.content)
        SigV4Auth(found.get_frozen_credentials(), "bedrock", self._provider.region).add_auth(signed)
        return dict(signed.headers)

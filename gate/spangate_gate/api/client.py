"""Ask a daemon, for a command that cannot reach the store."""

from collections.abc import Mapping
from typing import Any

import grpc

from spangate_core.config.load import CLIENT_TOKEN, destination_from
from spangate_core.errors import SpangateError
from spangate_core.net.access import bearer_from
from spangate_core.net.rpc import open_channel
from spangate_gate.api import gate_pb2
from spangate_gate.api.convert import to_record
from spangate_gate.present.store_status import Status

_PORT, _TIMEOUT_SECONDS = 4321, 30
_TOKEN = f"Set {CLIENT_TOKEN} to a read token."
_ADDRESS = "--server takes the daemon's listen.api address"
_ADVICE = {
    grpc.StatusCode.UNAUTHENTICATED: _TOKEN,
    grpc.StatusCode.PERMISSION_DENIED: _TOKEN,
    grpc.StatusCode.UNIMPLEMENTED: f"{_ADDRESS}.",
    grpc.StatusCode.UNAVAILABLE: f"{_ADDRESS}; for TLS, with https:// and any SPANGATE_CA_FILE.",
}


async def fetch_status(url: str, environment: Mapping[str, str]) -> Status:
    server = destination_from("--server", url, environment, protocol="grpc")
    token = server.token_env and bearer_from(environment, server.token_env)
    async with open_channel(server.endpoint, _PORT, server.ca_file) as channel:
        get_status: Any = channel.unary_unary("/spangate.v1.GateService/GetStatus")
        try:
            metadata = [("authorization", token)] if token else []
            body = await get_status(b"", metadata=metadata, timeout=_TIMEOUT_SECONDS)
        except grpc.aio.AioRpcError as error:
            cause = (error.details() or error.code().name).rstrip(".")
            advice = "" if "its store" in cause else _ADVICE.get(error.code(), "")
            raise SpangateError(f"{server.endpoint}: {cause}. {advice}".rstrip()) from None
    return to_record(Status, gate_pb2.GetStatusResponse.FromString(body))

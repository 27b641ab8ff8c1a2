"""Serve the API: tokens, errors, and the standard health and reflection services."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from pydantic.alias_generators import to_snake

from spangate_core.config import Address
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError, StoreError
from spangate_core.net.access import API_ROLES, ONLY_THE_OWNER, Role, Tokens
from spangate_core.net.local_users import is_owner
from spangate_core.net.rpc import metadata_of, new_server, serve_rpc
from spangate_gate.api import gate_pb2
from spangate_gate.api.service import ApiError, GateService

log = logging.getLogger(__name__)

SERVICE = gate_pb2.DESCRIPTOR.services_by_name["GateService"]
_ROLES = {
    "GetStatus": Role.READ,
    "ListVerdicts": Role.READ,
    "RunGate": Role.ADMIN,
    "RecordLabels": Role.LABEL,
    "RecordOutcomes": Role.LABEL,
    "NextReview": Role.LABEL,
    "RecordReview": Role.LABEL,
    "UndoReview": Role.LABEL,
}
#: The others give no more than the open metrics and OTLP ports do.
_SEALED = {"NextReview", "RecordReview", "UndoReview"}
_HEALTH_SECONDS = 2


@contextlib.asynccontextmanager
async def serve_api(
    service: GateService, settings: Callable[[], Settings], check: Callable[[], Awaitable[None]]
) -> AsyncIterator[Address]:
    """``check`` raises while the daemon should be sent no traffic. Health needs no token."""
    server, config = new_server(), settings().config
    handlers: dict[str, Any] = {
        method.name: grpc.unary_unary_rpc_method_handler(
            _handler(service, method, settings, lambda: address.port)
        )
        for method in SERVICE.methods
    }
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
    )
    condition = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(condition, server)
    names = SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME
    reflection.enable_server_reflection(names, server)

    async def report() -> None:
        state = health_pb2.HealthCheckResponse.SERVING
        try:
            await check()
        except SpangateError:
            state = health_pb2.HealthCheckResponse.NOT_SERVING
        for name in (health.OVERALL_HEALTH, SERVICE.full_name):
            await condition.set(name, state)

    async def keep_reporting() -> None:
        while True:
            await asyncio.sleep(_HEALTH_SECONDS)
            await report()

    await report()
    async with serve_rpc(server, config.listen.api, "listen.api", config.tls) as address:
        reporting = asyncio.create_task(keep_reporting())
        try:
            yield address
        finally:
            reporting.cancel()
            await asyncio.gather(reporting, return_exceptions=True)
            await condition.enter_graceful_shutdown()


def _handler(
    service: GateService, method: Any, settings: Callable[[], Settings], port: Callable[[], int]
) -> Any:
    answer = getattr(service, to_snake(method.name))
    request = GetMessageClass(method.input_type)

    async def handle(body: bytes, context: Any) -> bytes:
        try:
            _authorize(settings(), method.name, context, port)
            return bytes((await answer(request.FromString(body))).SerializeToString())
        except ApiError as error:
            code, message = error.code, str(error)
        except DecodeError:
            code, message = grpc.StatusCode.INVALID_ARGUMENT, f"not a {method.input_type.name}."
        except StoreError:
            code, message = grpc.StatusCode.UNAVAILABLE, "the daemon cannot reach its store."
        except Exception:
            # gRPC would send the caller the exception's text, which could quote a prompt.
            log.exception("a call to the API failed", extra={"method": method.name})
            code, message = grpc.StatusCode.INTERNAL, "an internal fault; see the daemon's log."
        context.set_code(code)
        context.set_details(message)
        return b""

    return handle


def _authorize(settings: Settings, method: str, context: Any, port: Callable[[], int]) -> None:
    tokens, needed = Tokens(settings.environment), _ROLES[method]
    if tokens.guard(API_ROLES):
        if (role := tokens.role_of(metadata_of(context).get("authorization"))) is None:
            raise ApiError(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or unknown.")
        if role not in (needed, Role.ADMIN):
            message = f"this needs the {needed} role, and the token has {role}."
            raise ApiError(grpc.StatusCode.PERMISSION_DENIED, message)
    elif method in _SEALED and not settings.config.insecure:
        client_port = int(context.peer().rpartition(":")[2])
        if not is_owner(client_port, port()):
            raise ApiError(grpc.StatusCode.PERMISSION_DENIED, ONLY_THE_OWNER)

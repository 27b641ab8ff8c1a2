"""Describe routes in OpenAPI 3.1, from the types that their handlers take and return."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from spangate_core.records.calls import JsonObject
from spangate_gate.web.routes import Route


@dataclass(frozen=True, slots=True)
class Problem:
    """The body of every answer whose status is not 200."""

    error: str


def describe(routes: Sequence[Route]) -> JsonObject:
    kinds: list[tuple[Any, JsonSchemaMode]] = [(Problem, "serialization")]
    for route in routes:
        _, asked, result = route.types
        kinds.append((result, "serialization"))
        if route.method == "POST":
            kinds.append((asked, "validation"))
    found, shared = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind, mode in dict.fromkeys(kinds)],
        ref_template="#/components/schemas/{model}",
    )
    content = {kind: {"application/json": {"schema": each}} for (kind, _), each in found.items()}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Spangate",
            "version": version("spangate"),
            "description": "Times are Unix seconds, and unknown is null.",
        },
        "paths": {
            route.path: {route.method.lower(): _operation(route, content)} for route in routes
        },
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, content: dict[Any, JsonObject]) -> JsonObject:
    _, asked, result = route.types
    operation: JsonObject = {
        "operationId": "_".join(route.path.replace("-", "_").split("/")[3:]),
        "summary": inspect.getdoc(route.handler),
        # The empty one: on loopback, no token need be set.
        "security": [*({"token": [role.value]} for role in route.roles or ()), {}],
        "responses": {
            "200": {"description": "What was asked for.", "content": content[result]},
            "default": {"description": "Why not.", "content": content[Problem]},
        },
    }
    if route.method == "POST":
        return operation | {"requestBody": {"required": True, "content": content[asked]}}
    query = asked.model_json_schema()
    parameters = [
        {"name": name, "in": "query", "required": name in query.get("required", []), "schema": each}
        for name, each in query["properties"].items()
    ]
    return operation | {"parameters": parameters}

"""Tool definitions and response formats, from any provider's shape to OpenAI chat's."""

from typing import Any

from spangate_collector.dialects.shapes import gemini
from spangate_collector.dialects.shapes.pieces import Gap
from spangate_collector.dialects.shapes.values import as_list, as_object, first, parsed
from spangate_core.records.calls import JsonObject

_SCHEMAS = "parameters", "input_schema", "inputSchema", "parameters_json_schema"
_DECLARATIONS = "function_declarations", "functionDeclarations"
_BARE_SCHEMAS = "response_json_schema", "responseJsonSchema", "guided_json", "json_schema"
FORMAT_NAMES = (
    *(*_BARE_SCHEMAS, "response_schema", "responseSchema", "response_format", "output_format"),
    *("response_mime_type", "responseMimeType", "format", "text", "outputConfig"),
)


def tools_of(recorded: Any) -> list[JsonObject | Gap]:
    """Read one entry of a list of tools. In Gemini's shape it declares several."""
    tool = as_object(recorded)
    if tool.keys() == {"cachePoint"}:
        return []
    if declarations := as_list(first(tool, *_DECLARATIONS)):
        return [_function(_declared(as_object(each))) for each in declarations]
    function = as_object(first(tool, "function", "toolSpec")) or tool
    # Anthropic calls an ordinary tool custom, and OpenAI one that takes free text.
    ordinary = tool.get("type") in (None, "function") or "input_schema" in tool
    if not ordinary or (tool and function.keys().isdisjoint({"name", "description", *_SCHEMAS})):
        return [Gap.MEDIA]  # The provider runs it.
    return [_function(function)]


def _declared(function: JsonObject) -> JsonObject:
    schema = first(function, "parameters_json_schema", "parametersJsonSchema")
    schema = schema or gemini.json_schema(function.get("parameters"))
    return function | {"parameters": schema or {"type": "object", "properties": {}}}


def _function(function: JsonObject) -> JsonObject | Gap:
    schema = parsed(first(function, *_SCHEMAS))
    if isinstance(schema, dict) and schema.keys() == {"json"}:
        schema = parsed(schema["json"])
    if not isinstance(function.get("name"), str) or not isinstance(schema, dict | None):
        return Gap.LOST
    fields = {
        "name": function["name"],
        "description": function.get("description") or None,
        "parameters": schema,
        "strict": function.get("strict"),
    }
    return {"type": "function", "function": {k: v for k, v in fields.items() if v is not None}}


def format_of(body: JsonObject) -> tuple[bool, JsonObject | None]:
    """Return whether a request asks for JSON, and the format if that was recorded too."""
    if schema := as_object(first(body, *_BARE_SCHEMAS)):
        return True, schema_format(schema)
    if (ollama := body.get("format")) == "json":
        return True, {"type": "json_object"}
    if (schema := as_object(ollama)).get("type") in ("object", "array"):
        return True, schema_format(schema)
    match body.get("outputConfig"):  # Bedrock's.
        case {"textFormat": {"structure": {"jsonSchema": dict(about)}}}:
            schema = as_object(about.get("schema"))
            return True, schema_format(schema, about) if schema else None
    if schema := as_object(first(body, "response_schema", "responseSchema")):
        return True, schema_format(gemini.json_schema(schema))
    stated = (
        body.get("response_format")
        or body.get("output_format")
        or as_object(first(body, "text", "output_config")).get("format")
    )
    if not stated:
        return first(body, "response_mime_type", "responseMimeType") == "application/json", None
    spec = as_object(stated)
    if spec.get("type") == "text":
        return False, None
    if spec.get("type") == "json_object":
        return True, {"type": "json_object"}
    spec = as_object(spec.get("json_schema")) or spec
    schema = as_object(first(spec, "schema", "schema_"))
    return True, schema_format(schema, spec) if schema else None


def schema_format(schema: JsonObject, about: JsonObject | None = None) -> JsonObject:
    known = {k: v for k in ("name", "description", "strict") if (v := (about or {}).get(k))}
    # OpenAI requires a name, which other providers and some libraries do not have.
    return {"type": "json_schema", "json_schema": {"name": "response"} | known | {"schema": schema}}

"""MLflow Tracing. Every value is JSON, and a span's inputs are the arguments of what it wraps."""

from spangate_collector.dialects import free_form, genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Attributes, Observation
from spangate_collector.dialects.shapes.usage import usage_of
from spangate_collector.dialects.shapes.values import as_name, as_object, json_or_text, parsed

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_OPERATIONS = {"CHAT_MODEL": "chat", "LLM": "chat", "EMBEDDING": "embeddings"}


def unquoted(attributes: Attributes) -> Attributes:
    """Decode the texts of an MLflow span, so that its labels name tasks as any other's do."""
    if _TYPE not in attributes:
        return attributes
    quoted = (key for key, value in attributes.items() if str(value).startswith('"'))
    texts = {key: parsed(attributes[key]) for key in quoted}
    return attributes | {key: text for key, text in texts.items() if isinstance(text, str)}


def claims(span: Observation) -> bool:
    attributes = span.attributes
    ours = _TYPE in attributes and str(attributes[_TYPE]) in _OPERATIONS
    return ours and genai.INPUT not in attributes


def read(span: Observation, trace: Trace) -> CallDraft:
    attributes = span.attributes
    draft = CallDraft(
        operation=_OPERATIONS[attributes[_TYPE]],
        provider=as_name(attributes.get("mlflow.llm.provider")),
        usage=usage_of(attributes.get("mlflow.chat.tokenUsage")),
    )
    inputs = json_or_text(attributes.get(_INPUTS))
    if draft.operation == "chat":
        free_form.ask(draft, inputs)
        draft.settings(as_object(attributes.get("invocation_params")))  # LangChain's.
        draft.offer(attributes.get("mlflow.chat.tools"))
        free_form.answer(draft, attributes.get(_OUTPUTS))
        if "model" not in as_object(inputs):
            draft.infer_format()
    else:
        draft.count(usage_of(as_object(attributes.get(_OUTPUTS)).get("usage")))
    draft.model = draft.model or as_name(attributes.get("mlflow.llm.model"))
    draft.model = draft.model or as_name(as_object(inputs).get("model"))
    return draft


DIALECT = Dialect(
    claims,
    read,
    content=(_INPUTS, _OUTPUTS, "mlflow.chat.messages", "mlflow.chat.tools", "invocation_params"),
    conversation=("mlflow.trace.session",),
)

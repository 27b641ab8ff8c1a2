"""llama.cpp serves three of the APIs, and is the one server here that we did not write."""

import json

import pytest

from spangate_core.records.calls import Request
from spangate_gate.providers.api import Blame
from tests.support.programs import llama_server
from tests.support.targets import says

pytestmark = pytest.mark.real
MODEL = {"model": "smollm2-135m", "params": {"max_tokens": 16}}
each_api = pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as served:
        yield served


@each_api
@pytest.mark.parametrize("stream", [True, False])
async def test_an_answer_with_its_usage(ask, url, api, stream):
    request = Request([says("developer", "Be wordy."), says("user", "Tell a long story.")])
    reply = await ask(api, base_url=url, stream=stream, request=request, model=MODEL)
    assert reply.message["content"]
    assert reply.usage.input_tokens > 10
    assert 0 < reply.usage.output_tokens <= 16
    assert (reply.first_token is not None) == stream


@each_api
async def test_a_prompt_that_is_too_long(ask, url, api):
    request = Request([says("user", "word " * 5000)])
    assert (await ask(api, base_url=url, request=request, model=MODEL)).blame is Blame.CASE


async def test_a_schema_is_enforced(ask, url):
    schema = {"type": "object", "properties": {"a": {"enum": ["x"]}}, "required": ["a"]}
    about = {"name": "r", "schema": schema | {"additionalProperties": False}}
    request = Request([says("user", "Hi")], [], {"type": "json_schema", "json_schema": about})
    reply = await ask(base_url=url, request=request, model={"params": {"max_tokens": 64}})
    assert json.loads(reply.message["content"]) == {"a": "x"}

"""Requests to the clouds are those of their own SDKs, signed by their own libraries.

All credentials are made up, and every server is a fake on loopback.
"""

import contextlib
import json
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
import trustme

from spangate_core.records.calls import Request
from spangate_gate.holds import Held
from spangate_gate.providers import extras
from spangate_gate.providers.api import Blame
from tests.support.provider import completion
from tests.support.targets import ASKED, call, calls, result, says, tool

SCHEMA = {"type": "object", "properties": {"q": {"type": "integer"}}, "additionalProperties": False}
RECORDED = Request(
    [says("system", "Be brief."), *ASKED, calls(call("a1")), result("a1")],
    [tool(description="Finds.", parameters=SCHEMA)],
    {"type": "json_schema", "json_schema": {"name": "r", "schema": SCHEMA}},
    {"temperature": 0.5, "top_k": 4, "stop": ["END"], "max_tokens": 9, "tool_choice": "required"},
)
HAIKU = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
AWS = {"key": "", "region": "eu-west-1"}
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up-too"}
both_ways = pytest.mark.parametrize("stream", [True, False])


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, provider):
    """A library that reached for any other address would fail here, before it sent anything."""
    resolve, others = socket.getaddrinfo, []

    def loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise socket.gaierror
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "*")
    provider.answer = lambda _: completion("Looking.", tool_calls=[call("a2")])
    yield
    assert others == []


@contextlib.contextmanager
def token_server(answer, tls=None):
    """Yield its address, and the forms that were posted to it."""
    forms = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            forms.append({name: value for name, [value] in form.items()})
            status, text = answer(len(forms))
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if text[0] == "{" else "text/xml")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", forms
        finally:
            server.shutdown()


def tokens(number):
    """The first is as good as expired."""
    token = {"access_token": f"token-{number}", "token_type": "Bearer"}
    return 200, json.dumps(token | {"expires_in": 3600 if number > 1 else 0})


@both_ways
@pytest.mark.parametrize("api", ["gemini", "vertex"])
async def test_gemini_is_asked_as_its_sdk_asks(ask, provider, api, stream):
    from google import genai
    from google.oauth2.credentials import Credentials

    name, place = "gemini-3-flash-preview", {"project": "shop"} if api == "vertex" else {}
    request = Request(
        RECORDED.messages,
        RECORDED.tools,
        RECORDED.response_format,
        RECORDED.params | {"reasoning_effort": "low"},
    )
    await ask(api, request=request, model={"model": name}, stream=stream, **place)

    account = {"api_key": "not-a-key"}
    if place:
        account = place | {"vertexai": True, "location": "global", "credentials": Credentials("t")}
    used = {"function_call": {"name": "find", "args": {"q": 1}}}
    used["thought_signature"] = b"skip_thought_signature_validator"
    found = {"function_response": {"name": "find", "response": {"output": "found"}}}
    turns = ("user", {"text": "Hello"}), ("model", used), ("user", found)
    declared = {"name": "find", "description": "Finds.", "parameters_json_schema": SCHEMA}
    config = {
        "system_instruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"function_declarations": [declared]}],
        "tool_config": {"function_calling_config": {"mode": "ANY"}},
        "response_mime_type": "application/json",
        "response_json_schema": SCHEMA,
        "thinking_config": {"thinking_level": "LOW"},
        "temperature": 0.5,
        "top_k": 4,
        "stop_sequences": ["END"],
        "max_output_tokens": 9,
        "store": None if place else False,
    }
    asked = {"model": name, "contents": [{"role": r, "parts": [p]} for r, p in turns]}
    options = {"base_url": provider.root, "api_version": "v1"}
    with genai.Client(**account, http_options=options) as client:
        if stream:
            *_, reply = client.models.generate_content_stream(**asked, config=config)
        else:
            reply = client.models.generate_content(**asked, config=config)
    assert (reply.function_calls[0].args, reply.usage_metadata.prompt_token_count) == (
        {"q": 1},
        100,
    )

    ours, theirs = (sent.decode() for sent in provider.sent)
    # Google reads either spelling of a field, and its SDK uses both.
    for snake in ("thinking_level", "parameters_json_schema"):
        first, *rest = snake.split("_")
        theirs = theirs.replace(snake, first + "".join(map(str.title, rest)))
    assert json.loads(ours) == json.loads(theirs)
    assert provider.paths[0] == provider.paths[1]
    assert provider.headers[0]["x-goog-api-key"] == "not-a-key"


@both_ways
async def test_bedrock_is_asked_and_signed_as_its_sdk_does(ask, provider, stream):
    import boto3
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    model = {"model": HAIKU, "deployment": f"arn:aws:bedrock:eu-west-1:1:inference-profile/{HAIKU}"}
    await ask("bedrock", request=RECORDED, model=model, stream=stream, environment=AWS_KEYS, **AWS)

    used = {"toolUse": {"toolUseId": "a1", "name": "find", "input": {"q": 1}}}
    found = {"toolResult": {"toolUseId": "a1", "content": [{"text": "found"}]}}
    turns = ("user", {"text": "Hello"}), ("assistant", used), ("user", found)
    spec = {"name": "find", "description": "Finds.", "inputSchema": {"json": SCHEMA}}
    structure = {"jsonSchema": {"name": "r", "schema": json.dumps(SCHEMA, separators=(",", ":"))}}
    asked = {
        "modelId": model["deployment"],
        "system": [{"text": "Be brief."}],
        "messages": [{"role": role, "content": [block]} for role, block in turns],
        "toolConfig": {"tools": [{"toolSpec": spec}], "toolChoice": {"any": {}}},
        "outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}},
        "inferenceConfig": {"temperature": 0.5, "stopSequences": ["END"], "maxTokens": 9},
        "additionalModelRequestFields": {"top_k": 4},
    }
    session = boto3.Session(*AWS_KEYS.values(), region_name="eu-west-1")
    with contextlib.closing(
        session.client("bedrock-runtime", endpoint_url=provider.root)
    ) as client:
        if stream:
            reply = list(client.converse_stream(**asked)["stream"])[-1]["metadata"]
        else:
            reply = client.converse(**asked)
    assert reply["usage"]["outputTokens"] == 10
    assert (provider.paths[0], provider.requests[0]) == (provider.paths[1], provider.requests[1])

    # As AWS checks it: from what arrived.
    signer = SigV4Auth(session.get_credentials(), "bedrock", "eu-west-1")
    for path, headers, body in zip(provider.paths, provider.headers, provider.sent, strict=True):
        scope, names, signature = headers["Authorization"].split(", ")
        assert scope.endswith("/eu-west-1/bedrock/aws4_request")
        signed = {k: v for k, v in headers.items() if k.lower() in names[14:].split(";")}
        arrived = AWSRequest("POST", provider.root + path, signed, body)
        arrived.context["timestamp"] = headers["X-Amz-Date"]
        text = signer.string_to_sign(arrived, signer.canonical_request(arrived))
        assert signature == f"Signature={signer.signature(text, arrived)}"


async def test_a_pods_role_at_aws(ask, endpoint, provider, monkeypatch, tmp_path):
    expires = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600))
    given = "<AccessKeyId>lent</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
    given += f"<SessionToken>session</SessionToken><Expiration>{expires}</Expiration>"
    for tag in ("Credentials", "AssumeRoleWithWebIdentityResult", "Response"):
        given = f"<{tag}>{given}</{tag}>"
    (tmp_path / "token").write_text("projected")
    with token_server(lambda _: (200, given)) as (url, forms):
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/spangate")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", url)
        on = endpoint("bedrock", **AWS)
        for _ in range(2):
            await ask(on=on)
    assert [form["WebIdentityToken"] for form in forms] == ["projected"]
    for headers in provider.headers:
        assert "Credential=lent/" in headers["Authorization"]
        assert headers["X-Amz-Security-Token"] == "session"


async def test_a_pods_identity_at_azure(ask, endpoint, provider, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "token").write_text("projected")
    with token_server(tokens, tls) as (url, forms):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", url)
        monkeypatch.setenv("AZURE_TENANT_ID", "tenant")
        monkeypatch.setenv("AZURE_CLIENT_ID", "client")
        monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "token"))
        on = endpoint("azure", key="", identity="azure")
        for _ in range(3):
            await ask(on=on)
    assert [each["Authorization"][-1] for each in provider.headers] == ["1", "2", "2"]
    assert forms[0]["client_assertion"] == "projected"
    assert forms[0]["scope"] == "https://cognitiveservices.azure.com/.default"


@pytest.mark.parametrize("refused", [False, True])
async def test_a_service_account_at_google(ask, endpoint, provider, tmp_path, refused):
    key = trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.bytes().decode()
    account = {"type": "service_account", "client_email": "a@shop.example", "private_key": key}
    with token_server((lambda _: (400, '{"error": "secret"}')) if refused else tokens) as (url, _):
        path = tmp_path / "account.json"
        path.write_text(json.dumps(account | {"token_uri": url, "project_id": "shop"}))
        environment = {"GOOGLE_APPLICATION_CREDENTIALS": str(path)}
        on = endpoint("vertex", key="", project="shop", environment=environment)
        outcomes = [await ask(on=on) for _ in range(3)]
    if refused:
        assert outcomes[0].cause.startswith("no Google credentials: RefreshError; ")
    assert [each["authorization"] for each in provider.headers] == (
        [] if refused else ["Bearer token-1", "Bearer token-2", "Bearer token-2"]
    )


@pytest.mark.parametrize(
    ("api", "settings", "advice"),
    [
        ("bedrock", AWS, "AWS CLI"),
        ("vertex", {"key": "", "project": "shop"}, "gcloud auth"),
        ("azure", {"key": "", "identity": "azure"}, "az login"),
    ],
)
async def test_without_credentials_nothing_is_sent_or_booked(ask, provider, api, settings, advice):
    fault = await ask(api, **settings)
    assert (fault.blame, fault.billable, provider.requests) == (Blame.PROVIDER, False, [])
    assert advice in fault.cause


async def test_a_missing_extra_is_named(endpoint, monkeypatch):
    monkeypatch.setitem(extras._MODULES, "azure", "not_installed.identity")
    with pytest.raises(Held, match=r"pip install '.*\[azure\]'"):
        endpoint("azure", key="", identity="azure").credential.require()

"""Images and documents reach every API that has a place for them, and hold the gate elsewhere."""

import pytest

from spangate_core.records.calls import Request
from spangate_gate.holds import Held
from tests.support.targets import ASKED, call, calls, prepare, result, says, tool

PIXELS, PAGES = "aGVsbG8h", "JVBERi0x"
PNG, PDF = f"data:image/png;base64,{PIXELS}", f"data:application/pdf;base64,{PAGES}"
PHOTO, PAPER = "https://shop.example/a.webp?v=1", "https://shop.example/terms"


def image(url, **more):
    return {"type": "image_url", "image_url": {"url": url} | more}


def file(url, **more):
    return {
        "type": "file",
        "file": {"file_data" if url.startswith("data:") else "file_url": url} | more,
    }


def showing(part):
    return [says("user", [part, {"type": "text", "text": "What is this?"}])]


def inline(kind, mime_type, data):
    return {"type": kind, "source": {"type": "base64", "media_type": mime_type, "data": data}}


@pytest.mark.parametrize(
    ("target", "part", "sent"),
    [
        ("gpt", image(PHOTO, detail="low"), image(PHOTO, detail="low")),
        ("local", image(PNG), image(PNG)),
        ("azure", image(PNG), image(PNG)),
        ("gpt", file(PDF), file(PDF, filename="document.pdf")),
        ("responses", image(PNG), {"type": "input_image", "image_url": PNG, "detail": "auto"}),
        ("responses", file(PAPER), {"type": "input_file", "file_url": PAPER}),
        (
            "responses",
            file(PDF, filename="a.pdf"),
            {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
        ),
        ("haiku", image(PNG), inline("image", "image/png", PIXELS)),
        ("haiku", file(PDF), inline("document", "application/pdf", PAGES)),
        ("haiku", image(PHOTO), {"type": "image", "source": {"type": "url", "url": PHOTO}}),
        ("haiku", file(PAPER), {"type": "document", "source": {"type": "url", "url": PAPER}}),
        ("google", image(PNG), {"inlineData": {"mimeType": "image/png", "data": PIXELS}}),
        ("google", image(PHOTO), {"fileData": {"mimeType": "image/webp", "fileUri": PHOTO}}),
        (
            "vertex",
            file("gs://b/a"),
            {"fileData": {"mimeType": "application/pdf", "fileUri": "gs://b/a"}},
        ),
        ("bedrock", image(PNG), {"image": {"format": "png", "source": {"bytes": PIXELS}}}),
        (
            "bedrock",
            image("s3://shop/a.gif"),
            {"image": {"format": "gif", "source": {"s3Location": {"uri": "s3://shop/a.gif"}}}},
        ),
        (
            "bedrock",
            file(PDF, filename="a.b.pdf"),
            {"document": {"format": "pdf", "name": "Document 1", "source": {"bytes": PAGES}}},
        ),
    ],
)
def test_each_api_gets_them_in_its_own_shape_and_in_order(target, part, sent):
    prepared = prepare(target, showing(part))
    [message] = next(filter(None, map(prepared.body.get, ("messages", "input", "contents"))))
    first, second = message.get("content") or message["parts"]
    assert (first, second["text"], prepared.no_place_for) == (sent, "What is this?", None)


def test_openrouter_takes_a_link_and_scans_nothing_for_a_fee():
    body = prepare("openrouter", showing(file(PAPER))).body
    assert body["messages"][0]["content"][0]["file"]["file_data"] == PAPER
    assert {"id": "file-parser", "pdf": {"engine": "native"}} in body["plugins"]


@pytest.mark.parametrize("target", ["responses", "haiku", "google", "bedrock"])
def test_an_image_alone_and_one_from_a_tool(target):
    messages = [says("user", [image(PNG)]), calls(call("a1")), result("a1", [image(PNG)])]
    prepared = prepare(target, messages, tools=[tool()])
    assert (str(prepared.body).count(PIXELS), prepared.no_place_for) == (2, None)


@pytest.mark.parametrize(
    ("api", "messages", "cause"),
    [
        ("openai", showing(file(PAPER)), "documents given by link"),
        ("openai", showing(image("file:///a.png")), "by link, other than http or https"),
        ("openai", showing(image("data:image/svg+xml,<svg/>")), "not in base64"),
        ("openai", [*ASKED, calls(call("a")), result("a", [image(PNG)])], "in the tool's messages"),
        ("azure", showing(file(PDF)), "sent documents,"),
        ("anthropic", showing(image("data:image/tiff;base64,AAAA")), "images of this type"),
        ("anthropic", [says("system", [image(PNG)]), *ASKED], "in the system's messages"),
        ("bedrock", showing(image(PHOTO)), "images given by link, other than s3"),
    ],
)
async def test_what_an_api_cannot_carry_holds_and_is_not_sent(ask, provider, api, messages, cause):
    with pytest.raises(Held, match=cause):
        await ask(api, request=Request(messages))
    assert not provider.requests

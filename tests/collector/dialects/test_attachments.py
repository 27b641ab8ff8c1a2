"""Images and documents become OpenAI's parts, or the call says what it lacks."""

import pytest

from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Config
from spangate_core.records.calls import Reason
from spangate_core.records.media import media_in, url_of
from spangate_core.redact import Redactor
from tests.collector.dialects.test_captures import CAPTURES, requests_of
from tests.support.pictures import LINK, PDF, encoded, image, looking_at, png
from tests.support.telemetry import chat, span, traces

REDACTOR = Redactor(b"a key for the tests", Config())
PIXELS, PAGES = encoded(png()), encoded(PDF)
IMAGE = image(REDACTOR.text(PIXELS))
PAPER = "https://example.com/paper"
LINKED_PDF = {"type": "file", "file": {"file_url": PAPER}}
LEAVE_IT_OUT = {
    *("anthropic-sdk-content", "langfuse-openai", "litellm-otel-v2"),
    *("openlit-openai", "strands-default"),
}


def inline_pdf(**named):
    return {"type": "file", "file": {"file_data": REDACTOR.text(PAGES)} | named}


@pytest.fixture
def call_in(calls_in):
    def call_in(*requests):
        for request in requests:
            OtlpRedactor(REDACTOR).redact(request)
        [call] = calls_in(*requests)
        return call

    return call_in


@pytest.mark.parametrize("library", sorted(p.name for p in (CAPTURES / "images").iterdir()))
def test_what_real_libraries_record(call_in, library):
    call = call_in(*requests_of(f"images/{library}"))
    if library in LEAVE_IT_OUT:
        assert call.reason is Reason.MEDIA_LOST
    else:
        inline, link = map(url_of, media_in(call.request.messages))
        assert (call.reason, inline[:7], link) == (Reason.MEDIA, "<MEDIA_", LINK)


@pytest.mark.parametrize(
    ("block", "part"),
    [
        ({"type": "image_url", "image_url": LINK}, image(LINK)),
        (
            {"type": "input_image", "image_url": LINK, "detail": "low", "file_id": None},
            {"type": "image_url", "image_url": {"url": LINK, "detail": "low"}},
        ),
        ({"type": "input_file", "file_url": PAPER}, LINKED_PDF),
        ({"type": "document", "source": {"type": "url", "url": PAPER}}, LINKED_PDF),
        ({"fileData": {"mimeType": "application/pdf", "fileUri": PAPER}}, LINKED_PDF),
        ({"type": "uri", "modality": "document", "uri": PAPER}, LINKED_PDF),
        ({"text": None, "inline_data": {"mime_type": "image/png", "data": PIXELS}}, IMAGE),
        ({"image": {"format": "png", "source": {"bytes": PIXELS}}}, IMAGE),
        (
            {"image": {"format": "png", "source": {"s3Location": {"uri": "s3://a/b"}}}},
            image("s3://a/b"),
        ),
        ({"type": "image", "base64": PIXELS, "mime_type": "image/png"}, IMAGE),
        (
            {"document": {"format": "pdf", "name": "Bill", "source": {"bytes": PAGES}}},
            inline_pdf(filename="Bill"),
        ),
        (
            {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:;base64,{PAGES}"}},
            inline_pdf(filename="a.pdf"),
        ),
        ({"type": "file", "mediaType": "application/pdf", "data": PAGES}, inline_pdf()),
    ],
)
def test_each_shape_gives_one_part_in_its_place(call_in, block, part):
    after = {"type": "text", "text": "Be brief."}
    call = call_in(traces(span(looking_at(block, after))))
    assert call.request.messages[0]["content"][1:] == [part, after]
    assert call.reason is (Reason.MEDIA if "<MEDIA_" in str(part) else None)


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        (image("https://example.com/ada@example.com/me.png"), Reason.MEDIA_LOST),
        (image("__REDACTED__"), Reason.MEDIA_LOST),
        (image("file:///photos/me.png"), Reason.MEDIA_LOST),
        ({"type": "input_image", "file_id": "file-1"}, Reason.UNSUPPORTED_CONTENT),
        ({"type": "input_audio", "input_audio": {"data": PIXELS}}, Reason.UNSUPPORTED_CONTENT),
        ({"type": "uri", "modality": "video", "uri": PAPER}, Reason.UNSUPPORTED_CONTENT),
        ({"type": "file", "mediaType": "text/csv", "data": PAGES}, Reason.UNSUPPORTED_CONTENT),
        (
            {"type": "document", "source": {"type": "url", "url": PAPER}, "context": "A draft."},
            Reason.UNSUPPORTED_CONTENT,
        ),
    ],
)
def test_what_keep_media_would_not_open_has_another_reason(call_in, block, reason):
    assert call_in(traces(span(looking_at(image(png()), block)))).reason is reason


def test_an_image_alone_is_a_question_and_one_in_an_answer_is_not_replayed(call_in):
    alone = [{"role": "user", "content": [image(LINK)]}]
    call = call_in(traces(span(chat(alone, "A pier."))))
    assert (call.request.messages, call.reason) == (alone, None)
    drawn = [{"role": "assistant", "content": [{"type": "text", "text": "Here."}, image(LINK)]}]
    assert call_in(traces(span(chat("Draw.", drawn)))).reason is Reason.UNSUPPORTED_CONTENT


def test_a_tool_may_return_an_image(call_in):
    use = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
    seen = {"type": "image", "source": {"type": "url", "url": LINK}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [seen]}
    asked = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    last = call_in(traces(span(chat(asked, "A pier.")))).request.messages[-1]
    assert last == {"role": "tool", "tool_call_id": "1", "content": [image(LINK)]}

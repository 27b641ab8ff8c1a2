import base64
import json

import pytest

from tests.core.redact.test_personal import kinds, redact


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "value",
    [
        encoded("ada@example.com"),
        encoded('{"password": "hunter2"}').rstrip("="),
        encoded(encoded("Ship it to 12 Oak Street")),
        base64.urlsafe_b64encode(b"Is it so late???>>> ada@example.com").decode(),
        base64.encodebytes(b"A long line of text. " * 8 + b"Ask ada@example.com.").decode().strip(),
    ],
)
def test_base64_goes_if_what_it_says_would(value):
    text = f"Read {value}\nThen reply"
    assert kinds(redact(text)) == "Read <BASE64>\nThen reply"
    assert json.loads(redact(json.dumps([text]))) == [redact(text)]


@pytest.mark.parametrize(
    "value",
    [
        encoded('{"cursor": 1200, "order": "newest"}'),
        base64.b64encode(b"Text, and then \xff\xfe bytes").decode(),
        "resp-a3c1b2d4e0c9f1d80a3b",
    ],
)
def test_other_base64_stays(value):
    assert redact(f"Read {value}") == f"Read {value}"


def test_an_inline_file_is_still_media():
    part = {"mime_type": "text/plain", "data": encoded("Ask ada@example.com")}
    assert kinds(json.loads(redact(json.dumps(part)))["data"]) == "<MEDIA>"

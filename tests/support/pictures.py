"""Made-up images and documents, and calls that hold them."""

import base64
import struct
import zlib

from tests.support.telemetry import chat

LINK = "https://images.example.com/harbour/pier-7.png"
PDF = b"%PDF-1.4\n1 0 obj <</Type /Catalog>> endobj\ntrailer <</Root 1 0 R>>\n%%EOF\n"


def png(shade=0):
    """Two by two grey pixels."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0, shade, shade]) * 2))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def encoded(data):
    return base64.b64encode(data).decode()


def image(source):
    """OpenAI's part, for a link or for bytes."""
    url = source if isinstance(source, str) else f"data:image/png;base64,{encoded(source)}"
    return {"type": "image_url", "image_url": {"url": url}}


def document(data=PDF):
    url = f"data:application/pdf;base64,{encoded(data)}"
    return {"type": "file", "file": {"file_data": url, "filename": "bill.pdf"}}


def looking_at(*parts, asked="What is this?"):
    content = [{"type": "text", "text": asked}, *parts]
    return chat([{"role": "user", "content": content}], "OK")

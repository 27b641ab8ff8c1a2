"""Trace text as HTML: Markdown without raw HTML, links or images, and with differences marked."""

import html
import re
from collections.abc import Iterable

import orjson
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from spangate_gate.present.queues.cards import Passage
from spangate_gate.present.queues.differences import Stretch, differing

_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable(["image", "autolink", "reference"])
)
_LONGEST_MARKDOWN = 50_000
_BLOCKS = "p", "h5", "ul", "ol", "table", "blockquote"
_TAG = re.compile(r"(<[^>]*>)")


def passage_html(passage: Passage, raw: bool) -> Markup:
    """``raw`` leaves the text as it was written."""
    text = _text_html(passage.text, raw or passage.who.startswith("result of"))
    calls = (
        Markup('<div class="call"><b>{}</b><pre>{}</pre></div>').format(
            each.name, _indented(each.arguments)
        )
        for each in passage.tool_calls
    )
    return text + Markup().join(calls)


def answers_html(answers: list[list[Passage]], raw: bool) -> list[Markup]:
    """Two are compared as they will be read, so that no mark falls on what is not shown."""
    pages = [Markup().join(_steps_html(each, raw)) for each in answers]
    if len(pages) != 2:
        return pages
    pieces = [_TAG.split(str(each)) for each in pages]
    texts = [[html.unescape(text) for text in each[::2]] for each in pieces]
    stretches = differing(*("\n".join(each) for each in texts))
    for own, plain, marked in zip(pieces, texts, stretches, strict=True):
        own[::2] = _marked(plain, marked)
    return [Markup("".join(each)) for each in pieces]


def _steps_html(answer: list[Passage], raw: bool) -> Iterable[Markup]:
    *steps, last = answer
    for each in steps:
        said = passage_html(each, raw)
        yield Markup('<div class="step"><small>{}</small>{}</div>').format(each.who, said)
    yield passage_html(last, raw)


def _text_html(text: str, raw: bool) -> Markup:
    if not text:
        return Markup()
    if text.startswith(("{", '["', "[{")):
        return Markup("<pre>{}</pre>").format(text if raw else _indented(text))
    if raw or len(text) > _LONGEST_MARKDOWN:
        return Markup('<p class="raw" dir="auto">{}</p>').format(text)
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        # No heading may pose as one of the page's, and the policy allows no style attribute.
        token.tag = "h5" if token.type.startswith("heading") else token.tag
        token.attrs.pop("style", None)
        token.info = ""
        if token.nesting == 1 and token.tag in _BLOCKS:
            token.attrs["dir"] = "auto"
        token.children = token.children and list(_unlinked(token.children))
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _unlinked(inline: list[Token]) -> Iterable[Token]:
    """An address stays in sight as text, since a wrong one is a reason to prefer the other."""
    address = ""
    for token in inline:
        if token.type == "link_open":
            address = _MARKDOWN.normalizeLinkText(str(token.attrs["href"]))
            yield Token("underline_open", "u", 1)
        elif token.type == "link_close":
            yield Token("underline_close", "u", -1)
            yield Token("text", "", 0, content=f" ({address})")
        else:
            yield token


def _indented(text: str) -> str:
    """Lay out JSON, unless that would respell a number or drop a repeated key."""
    try:
        laid_out = orjson.dumps(orjson.loads(text), option=orjson.OPT_INDENT_2).decode()
    except (ValueError, TypeError):
        return text
    return laid_out if "".join(laid_out.split()) == "".join(text.split()) else text


def _marked(texts: list[str], stretches: list[Stretch]) -> Iterable[str]:
    """``stretches`` are of the texts joined by one character."""
    inside = bytearray(sum(map(len, texts)) + len(texts))
    for start, end in stretches:
        inside[start:end] = b"\1" * (end - start)
    offset = 0
    for text in texts:
        written = []
        for run in re.finditer(b"\1+|\0+", inside[offset : offset + len(text)]):
            piece = html.escape(text[run.start() : run.end()])
            written.append(f"<mark>{piece}</mark>" if run[0][0] and piece.strip() else piece)
        yield "".join(written)
        offset += len(text) + 1

"""Trace text on the review and label pages."""

import re

import pytest

from spangate_gate.present.queues.cards import Passage, ToolUse
from spangate_gate.web.markup import answers_html, passage_html
from tests.gate.web.test_every_route import Elements
from tests.support.pages import MARKUP

HOSTILE = (
    f"# Answer B\n{MARKUP}\n\n![x](http://elsewhere.invalid/x.png) [y](javascript:ran()) "
    f'<http://elsewhere.invalid> [z](/sign-out "t")\n\n|a|\n|-:|\n|b|'
    f"\n\n```{MARKUP[:-1]}\ncode\n```"
)


def marks(one, other):
    shown = answers_html([[Passage("answer", one)], [Passage("answer", other)]], raw=False)
    return [re.findall("<mark>(.*?)</mark>", each) for each in shown]


@pytest.mark.parametrize("raw", [False, True])
def test_no_text_loads_links_or_poses_as_part_of_the_page(raw):
    hostile = Passage(MARKUP, HOSTILE, [ToolUse(MARKUP, MARKUP)])
    for page in answers_html([[hostile, hostile], [Passage("answer", f"{HOSTILE} &amp; <")]], raw):
        found = Elements(page).found
        assert not {tag for tag, _ in found} & {"a", "img", "script", "h1", "h2", "textarea"}
        assert {name for _, attributes in found for name in attributes} <= {"class", "dir"}
        assert "http://elsewhere.invalid/x.png" in page


@pytest.mark.parametrize(
    ("one", "other", "marked"),
    [
        ("Back in **5 days**.", "Back in 10 days.", [["5"], ["10"]]),
        ("card_lost", "card_stolen", [["card_lost"], ["card_stolen"]]),
        ('{"a":1,"b":"x<y"}', '{"a": 2, "b": "x<y"}', [["1"], ["2"]]),
        ("我明天到", "我今天到", [["明"], ["今"]]),
        (" ".join("abcdefghijklmn"), " ".join("opqrstuvwxyzab"), [[], []]),
    ],
)
def test_what_differs_is_marked_unless_nearly_all_does(one, other, marked):
    assert marks(one, other) == marked


@pytest.mark.parametrize("text", ['{"id": 123456789012345678901234567890}', '{"a": 1, "a": 2}'])
def test_json_is_never_respelt(text):
    assert passage_html(Passage("answer", text), raw=False).unescape() == f"<pre>{text}</pre>"

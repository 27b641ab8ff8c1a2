"""Which calls are one use, and what it is called."""

import random
from dataclasses import replace

import pytest

from spangate_collector.curate.uses.learning import MOST_USES, learn
from spangate_collector.curate.uses.matching import UseMatcher
from spangate_core.records.cases import Partition
from spangate_core.store.cases.calls import Filed
from tests.support import mixes
from tests.support.mixes import PREAMBLE, articles, once, person, prose, today

HELP = articles(40, 7)
ORDERS = "Create a password.", "Review the rate.", "Select a card.", "Convert your euros."


def found(mix, conversations=120, conversation=lambda call: call.trace_id):
    made = list(mixes.made_by(mix, conversations))
    filed = [Filed(c, "t", conversation(c), Partition.TRAIN, None, None) for _, c in made]
    matcher = UseMatcher(learn({}, filed))
    return [(use, matcher.use_of(call)) for use, call in made]


def system(text):
    return 1, lambda rng, when: once(text(rng, when) if callable(text) else text, prose(rng))


def test_a_service_with_a_dozen_uses():
    pairs = found(mixes.SHOP, 500)
    assert mixes.share_right(pairs) > 0.99, mixes.confusion(pairs)
    names = dict(pairs)
    assert (names["route"], names["summary"]) == ("route-ticket", "summarize-thread")
    assert (names["chat"], names["extract"]) == ("free-chat", "address")


ONE_USE = {
    "a date and a name": system(lambda r, w: f"Today is {today(w)}. Greet {person(r)} warmly."),
    "one of a few documents": system(
        lambda r, _: f"Answer briefly.\nContext:\n{r.choice(HELP[:3])}"
    ),
    "unlabelled documents": system(lambda r, _: f"{PREAMBLE}\n{r.choice(HELP[:6])}"),
    "documents that give orders": system(
        lambda r, _: (
            "You are a guide.\n"
            + "\n".join(r.sample([*HELP[:7], f"Create an account first. {HELP[8]}"], 3))
        )
    ),
    "such documents in the user's message": (
        1,
        lambda r, _: once(
            None,
            "Use these leaflets, and nothing else, for the shopper's question.\n"
            + "\n".join(r.sample([*HELP[:4], f"{HELP[5]} Create an account. {HELP[6]}"], 2))
            + f"\nQuestion: {prose(r)}",
        ),
    ),
    "a changed word": system(
        lambda r, _: f"Classify the ticket as billing, {r.choice(['returns', 'refunds'])} or other."
    ),
    "an added sentence": system(
        lambda r, _: f"{PREAMBLE}\nWrite a reply.{r.choice(['', ' Keep a friendly, warm tone.'])}"
    ),
    "a reworded sentence": system(
        lambda _, w: (
            f"{PREAMBLE}\n"
            + (
                "Answer the customer's question."
                if w < 0.5
                else "Give each shopper practical advice."
            )
        )
    ),
    "one request that most send": (
        1,
        lambda r, _: once(
            "You are a guide.",
            "Write a list of things to pack for a wet weekend outdoors."
            if r.random() < 0.6
            else prose(r),
        ),
    ),
    "free chat with common openings": (
        1,
        lambda r, _: once(
            None, f"{r.choice(['Write a poem about', 'Quick question:', 'Explain'])} {prose(r)}"
        ),
    ),
}


@pytest.mark.parametrize("varies", ONE_USE)
def test_one_use_stays_one(varies):
    assert len(set(found({"it": ONE_USE[varies]}))) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ("Classify the ticket.", "Summarize the ticket."),
        ("You are a poet.", "You are a lawyer."),
        (f"{PREAMBLE}\nWrite a title for the chat.", f"{PREAMBLE}\nWrite a reply to the shopper."),
        (PREAMBLE, f"{PREAMBLE}\nExtract the order number."),
        (f"Rate the answer from one to five.\n{PREAMBLE}", f"You are a sales clerk.\n{PREAMBLE}"),
        (
            "Du arbeitest im Laden. Fasse den Text kurz zusammen.",
            "Du arbeitest im Laden. Nenne nur die passende Abteilung.",
        ),
    ],
)
def test_two_uses_are_told_apart(texts):
    assert mixes.share_right(found({text: system(text) for text in texts})) == 1


def test_two_uses_that_retrieve_the_same_few_pages():
    pages = [f"{HELP[n]} {order}" for n, order in enumerate(ORDERS)]
    mix = {
        "one": system(lambda r, _: f"Answer using only this document.\n\n{r.choice(pages)}"),
        "two": system(lambda r, _: "You are a banker.\nSources:\n" + "\n".join(r.sample(pages, 2))),
    }
    assert mixes.share_right(found(mix)) == 1


def test_jobs_that_run_one_after_the_other_are_told_apart():
    jobs = "Classify the ticket by its topic.", "Summarize the ticket in one line."
    pairs = found({"it": system(lambda _, when: f"{PREAMBLE}\n{jobs[when >= 0.5]}")})
    assert [use for _, use in pairs] == ["classify-ticket"] * 60 + ["summarize-ticket"] * 60


def test_a_name_holds_no_word_of_one_conversation_or_one_id():
    mix = {"it": system("Summarize zelda's diagnosis.")}
    assert {use for _, use in found(mix, conversation=lambda _: "one")} == {"other"}
    parts = found(mix, conversation=lambda call: f"one#part-{call.span_id}")
    assert {use for _, use in parts} == {"summarize"}


def test_the_number_of_uses_is_bounded():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfgklmnprst", k=7)) for _ in range(3 * (MOST_USES + 10))]
    mix = {str(n): system(" ".join(words[n : n + 3])) for n in range(0, len(words), 3)}
    uses = {use for _, use in found(mix, 900)}
    assert len(uses - {"other"}) == MOST_USES
    assert "other" in uses


def test_a_use_keeps_its_name_when_a_sibling_appears():
    def filed(mix, seed):
        made = mixes.made_by(mix, 40, seed)
        return [Filed(call, "t", call.trace_id, Partition.TRAIN, None, None) for _, call in made]

    first = filed({"a": mixes.SHOP["summary"]}, 0)
    known = learn({}, first)
    both = [*first, *filed({"b": mixes.SHOP["reply"]}, 1), *filed({"b": mixes.SHOP["reply"]}, 2)]
    stored = [replace(each, use=UseMatcher(known).use_of(each.call)) for each in both]
    matcher = UseMatcher(learn(known, stored))
    assert [matcher.use_of(e.call) for e in both] == ["summarize-thread"] * 40 + [
        "draft-reply"
    ] * 80

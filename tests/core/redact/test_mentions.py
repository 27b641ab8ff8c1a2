import json

import pytest

from spangate_core.redact.places import Place, role_of
from tests.core.redact.test_personal import NAME, kinds, redact


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("This is Tom Brandt", f"This is {NAME}"),
        ("Maria Keller called yesterday", f"{NAME} called yesterday"),
        ("Please Contact Maria Keller Today", f"Please Contact {NAME} Today"),
        ("Cancel Anne-Marie O'Neil's order", f"Cancel {NAME}'s order"),
        ("Mark Johnson, Sarah Long, Max Müller", f"{NAME}, {NAME}, {NAME}"),
        ("for Jan van Dijk and Иван Петров", f"for {NAME} <NAME> and {NAME}"),
        ("Rahul Singh is late", f"{NAME} is late"),
        ("Olumide Adebowale said no", f"{NAME} said no"),
        ("Tell Sarah that it is late", "Tell <NAME> that it is late"),
        ("Brenda lost her card", "<NAME> lost her card"),
        ("Sarah's card is lost", "<NAME>'s card is lost"),
        ("have you heard Petr Kloz speak yet?", f"have you heard {NAME} speak yet?"),
        ("Add Bekbolat Musliyevich.", f"Add {NAME}."),
        ("i spoke to maria keller today", f"i spoke to {NAME} today"),
        ("Grace Kim missed the Grace Period", f"{NAME} missed the Grace Period"),
        ("I think Sarah has paid", "I think <NAME> has paid"),
        ("Kevin, can you look?", "<NAME>, can you look?"),
        ("Ich bin Jonas.", "Ich bin <NAME>."),
        ("Sarah: Is it sent?\nJohn: Yes.", "<NAME>: Is it sent?\n<NAME>: Yes."),
        ("Maria Keller paid. Refund Keller.", f"{NAME} paid. Refund <NAME>."),
    ],
)
def test_a_name_needs_no_cue(text, left):
    assert kinds(redact(text)) == left
    assert redact(redact(text)) == redact(text)
    assert json.loads(redact(json.dumps([text]))) == [redact(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Claude Sonnet, Morgan Stanley, Ruby Gems, Grace Period, Max Tokens, Mark Complete",
        "Victoria Station, Santa Clara, Ann Arbor, Sierra Leone, China Telecom, Monte Carlo",
        "Max Retries, Max Price, Bill Pay, Will Call, Rose Gold, Nova Lite, Adam Optimizer",
        "Return my Anna Sui dress, Calvin Klein jeans and Charles Brandt Foundation pin",
        "Ask Jenkins to build it. Ask Claude. Cassandra says that it timed out.",
        "Emma is a parser, a step size for Adam. Talk to sales support or speak to max price.",
        "She flew to Sydney and then Florence, where she stayed.",
        "import Maria.Keller; TomBrandt(); Tom Brandt_id = Maria DB",
        '{"model": "Maria Keller", "enum": ["Tom Brandt"], "Tom Brandt": 1}',
    ],
)
def test_firms_places_products_and_code_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize("key", ["gen_ai.agent.name", "service.name", "spangate.task"])
def test_what_calls_are_filed_by_stays(key):
    assert redact("Maria Keller", Place(role_of(key))) == "Maria Keller"


def test_names_as_ids_keep_grouping():
    place = Place(role_of("session.id"))
    ids = [redact(each, place) for each in ("Maria Keller", "Maria Keller", "Maria Brandt")]
    assert ids[0] == ids[1] != ids[2]
    assert kinds(ids[2]) == NAME

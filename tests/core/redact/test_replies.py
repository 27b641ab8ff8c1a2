import pytest

from spangate_core.config import Config
from spangate_core.redact import Redactor
from tests.core.redact.test_personal import NAME, REDACTOR, kinds

ALL = "Can I have your full name, address and date of birth?"


def chat(question, reply):
    return [{"role": "assistant", "content": question}, {"content": reply, "role": "user"}]


@pytest.mark.parametrize(
    ("question", "reply", "left"),
    [
        ("And your date of birth?", "22 June 1990", "<BIRTH_DATE>"),
        ("What is your name?", "Hannah Lindqvist", NAME),
        ("What is your name?", "hannah lindqvist", NAME),
        ("What is your name?", "Lindqvist, Hannah", "<NAME>, <NAME>"),
        ("Please confirm your first name.", "Sure, it's Zoë.", "Sure, it's <NAME>."),
        (ALL, "03/07/1979, Peter Okafor", f"<BIRTH_DATE>, {NAME}"),
        (
            ALL,
            "Peter Okafor, 17 Birch Road, Milton Keynes, 03/07/1979",
            f"{NAME}, <ADDRESS>, Milton Keynes, <BIRTH_DATE>",
        ),
        ("What is your phone number?", "4155550132, order 12345678", "<PHONE>, order 12345678"),
        ("What is your name?", "hannah", "<NAME>"),
        ("What is your account number?", "It is 12345678", "It is <ACCOUNT>"),
        ("¿Cuál es su nombre completo?", "Xoán Pumariño", NAME),
        ("Qual é a sua data de nascimento?", "22/06/1990", "<BIRTH_DATE>"),
        ("Quel est votre nom ?", "C'est Quillivic.", "C'est <NAME>."),
        ("Bitte nennen Sie Ihr Geburtsdatum.", "22. Juni 1990", "<BIRTH_DATE>"),
        ("Come ti chiami?", "Ughetto", "<NAME>"),
        ("Wat is uw naam?", "Wobbe Tjepkema", NAME),
        ("May I have your passport number?", "C01X00T47.", "<PASSPORT>."),
    ],
)
def test_a_question_is_the_cue_for_its_reply(question, reply, left):
    clean = REDACTOR.json(chat(question, reply))
    assert [kinds(each["content"]) for each in clean] == [question, left]
    assert REDACTOR.json(clean) == clean


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("What is your name?", "Why do you need it?"),
        ("What is your name?", "Cancel"),
        ("What is your name?", "billing"),
        ("Wie ist Ihr Name?", "Nein"),
        ("¿Cuál es su nombre de producto?", "Widget Azul"),
        ("What is your name?", "Reset my password"),
        ("What is your product name?", "Blue Widget"),
        ("What is the tool's name?", "Get Weather"),
        ("Thanks for your name, which product is it?", "Blue Widget"),
        ("I have your date of birth. When did you order?", "22 June 2024"),
        ("What is your name?", "name = user.first_name"),
    ],
)
def test_other_replies_stay(question, reply):
    assert REDACTOR.json(chat(question, reply)) == chat(question, reply)


def test_the_next_question_ends_a_cue():
    said = [*chat("What is your name?", "No"), *chat("Which product?", "Blue Widget")]
    assert REDACTOR.json(said) == said


def test_an_allowed_kind_stays_in_a_reply():
    own = Redactor(b"k" * 32, Config(redaction={"allow": {"kinds": ["birth_date"]}}))
    said = chat("And your date of birth?", "22 June 1990")
    assert own.json(said) == said

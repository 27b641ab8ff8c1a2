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
        ("Wann sind Sie geboren?", "Am 03.11.1968", "Am <BIRTH_DATE>"),
        ("¿Cuándo nació?", "El 12 de mayo de 1979", "El <BIRTH_DATE>"),
        ("Quand êtes-vous née ?", "Le 3 mai 1979", "Le <BIRTH_DATE>"),
        ("Quando você nasceu?", "03/11/1968", "<BIRTH_DATE>"),
        ("Quando è nato?", "03/11/1968", "<BIRTH_DATE>"),
        ("Wanneer bent u geboren?", "3 maart 1968", "<BIRTH_DATE>"),
        (
            "Wie lautet Ihre Anschrift?",
            "Am Alten Markt 7, 14467 Potsdam",
            "Am <ADDRESS>, <ADDRESS> Potsdam",
        ),
        ("What is the shipping address?", "It's 4 Priory Fields, Leeds", "It's <ADDRESS>, Leeds"),
        ("¿Cuál es su dirección?", "Gran Vía 28, 28013 Madrid", "<ADDRESS>, <ADDRESS> Madrid"),
        ("Quelle est votre adresse ?", "3 place bellecour, Lyon", "<ADDRESS>, Lyon"),
        ("Qual é o seu endereço?", "Largo do Carmo 12", "<ADDRESS>"),
        ("Qual è il suo indirizzo?", "Borgo Pinti 12, Firenze", "<ADDRESS>, Firenze"),
        ("Wat is uw adres?", "Oude Markt 3", "<ADDRESS>"),
        ("Please confirm your postcode.", "SW1A 2AA, order 12345", "<ADDRESS>, order 12345"),
        ("Ihre Kontonummer bitte?", "532013000, BLZ 37040044", "<ACCOUNT>, BLZ <ACCOUNT>"),
        ("¿Y su número de cuenta?", "0049 1500 05 1234567892", "<ACCOUNT>"),
        ("¿Su número de cliente?", "55512347, pedido 99887766", "<ACCOUNT>, pedido 99887766"),
        ("Quel est votre numéro de compte ?", "55512347", "<ACCOUNT>"),
        ("Wat is uw klantnummer?", "55512347", "<ACCOUNT>"),
        ("Member number?", "55512347", "<ACCOUNT>"),
        ("¿Cuál es su móvil?", "612 34 56 78", "<PHONE>"),
        ("What is the password on the account?", "bluefalcon77", "<SECRET>"),
        ("What is your password?", "It's sunshine.", "It's <SECRET>."),
        ("What is your password?", "$unshine!", "<SECRET>"),
        (
            "What is your password?",
            "I think bluefalcon77, order AB12345",
            "I think <SECRET>, order AB12345",
        ),
        ("Wie lautet Ihr Passwort?", "Blaufalke", "<SECRET>"),
        ("¿Cuál es su contraseña?", "Es halcón77", "Es <SECRET>"),
        ("Quel est votre mot de passe ?", "faucon77", "<SECRET>"),
        ("Please enter your 4-digit PIN.", "4821", "<SECRET>"),
        ("Qual é a senha?", "falcao77", "<SECRET>"),
        ("Wat is uw pincode?", "4821", "<SECRET>"),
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
        ("What is your password?", "I forgot it, sorry"),
        ("What is your password?", "Forgotten"),
        ("Wie lautet Ihr Passwort?", "Vergessen"),
        ("Did you reset your password?", "Windows11"),
        ("Please never share your password.", "Understood"),
        ("Which is your password manager?", "1Password"),
        ("Would you like a password?", "Absolutely"),
        ("What is your PIN?", "No idea, it is about order 88123"),
        ("What is your address?", "Order 8812"),
        ("What is your address?", "Give me 5 minutes"),
        ("What is your address?", "Same as before, 2 items"),
        ("What is your email address?", "Outlook 365"),
        ("¿Cuál es su dirección de correo?", "Outlook 365"),
        ("Ihre Bestellnummer bitte?", "99887766"),
        ("Ihre Kontonummer bitte?", "Es geht um Bestellung 99887766"),
        ("What is the order number?", "99887766"),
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

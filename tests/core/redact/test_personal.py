import json
import re

import pytest

from spangate_core.config import Config
from spangate_core.redact import Redactor

REDACTOR = Redactor(b"k" * 32, Config())
redact = REDACTOR.text
NAME = "<NAME> <NAME>"
CARD = "4111" + "1111" * 3
UNISSUED = "6304" + "27373398"


def kinds(text):
    return re.sub(r"_[0-9a-f]{12}>", ">", text)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("My name is Ada Lovelace and I need help", f"My name is {NAME} and I need help"),
        ("hi my name is ada lovelace, help", f"hi my name is {NAME}, help"),
        ("My name is An Nguyen", f"My name is {NAME}"),
        ("Dear John and Mary,\n-- \nTom Long", f"Dear <NAME> and <NAME>,\n-- \n{NAME}"),
        ("Name: John Smith", f"Name: {NAME}"),
        ("1 Infinite Loop, Cupertino, CA 95014", "<ADDRESS>, Cupertino, CA <ADDRESS>"),
        ("curl --user 'ada:a b' x", "curl --user '<SECRET>' x"),
        ("Dear Ms. O'Neil-Ruiz,", "Dear Ms. <NAME>,"),
        ("Hi Zoë, it is sent.", "Hi <NAME>, it is sent."),
        ("Hello, this is Jan van Dijk.", f"Hello, this is {NAME} <NAME>."),
        ("Me llamo José García.", f"Me llamo {NAME}."),
        (
            "Refund it.\n\nBest regards,\nAda Lovelace\nAcme",
            f"Refund it.\n\nBest regards,\n{NAME}\nAcme",
        ),
        ("Ada Lovelace <ada@example.com>", f"{NAME} <<EMAIL>>"),
        ("Customer name: Ada Lovelace", f"Customer name: {NAME}"),
        ("{'customer_name': 'ada', 'cu", "{'customer_name': '<NAME>', 'cu"),
        ('{"customerName": "李明"}', '{"customerName": "<NAME>"}'),
        ('{"user": {"name": "Ada"}}', '{"user": {"name": "<NAME>"}}'),
        (
            '{"name": "Ada Lovelace", "dob": "1815-12-10"}',
            f'{{"name": "{NAME}", "dob": "<BIRTH_DATE>"}}',
        ),
        ("I was born on 4 March 1990.", "I was born on <BIRTH_DATE>."),
        ("DOB:\n03/04/1990", "DOB:\n<BIRTH_DATE>"),
        ("Zorvath Quillane, geb. 04.03.1961", f"{NAME}, geb. <BIRTH_DATE>"),
        ("Refund Zorvath Quillane (DOB: 03/04/1961)", f"Refund {NAME} (DOB: <BIRTH_DATE>)"),
        ("Zorvath Quillane\nPassport no. 533380006", f"{NAME}\nPassport no. <PASSPORT>"),
        ("Zorvath Quillane, CPF 529.982.247-25", f"{NAME}, CPF <NATIONAL_ID>"),
        ("Insurance Claim\nDOB: 03/04/1961", "Insurance Claim\nDOB: <BIRTH_DATE>"),
        ("My passport number is C01X00T47.", "My passport number is <PASSPORT>."),
        ("passport no. 533380006", "passport no. <PASSPORT>"),
        ('{"passport_number": 533380006}', '{"passport_number": "<PASSPORT>"}'),
        ("Use 529.982.247-25 or 12345678Z", "Use <NATIONAL_ID> or <NATIONAL_ID>"),
        ("Meu CPF é 52998224725.", "Meu CPF é <NATIONAL_ID>."),
        ("SIN: 130 692 544", "SIN: <NATIONAL_ID>"),
        ("my driver's license number is D1234-5678", "my driver's license number is <NATIONAL_ID>"),
        ("To 221B Baker Street, London NW1 6XE.", "To <ADDRESS>, London <ADDRESS>."),
        (
            "12 Oak Dr, Apt 4, Springfield, IL 62704",
            "<ADDRESS>, <ADDRESS>, Springfield, IL <ADDRESS>",
        ),
        ("Hauptstraße 5, 10115 Berlin", "<ADDRESS>, <ADDRESS> Berlin"),
        ("au 8 rue de la Paix, ou Rua Augusta, 1500", "au <ADDRESS>, ou <ADDRESS>"),
        ("i live at 42 elm street", "i live at <ADDRESS>"),
        ("Ada Lovelace\n12 Oak Street\nLeeds", f"{NAME}\n<ADDRESS>\nLeeds"),
        (
            '{"address": {"line1": "Aasa 43", "zip": "78618"}}',
            '{"address": {"line1": "<ADDRESS>", "zip": "<ADDRESS>"}}',
        ),
        (f"card number {UNISSUED} is lost", "card number <CARD> is lost"),
        (f'{{"card_number": "{UNISSUED}"}}', '{"card_number": "<CARD>"}'),
        ("Phone:\n60-56-85-91", "Phone:\n<PHONE>"),
        ("467 3395 (mobile), 415-555-0132x12", "<PHONE> (mobile), <PHONE>"),
        ('{"session_id": "sms-4155550132"}', '{"session_id": "sms-<PHONE>"}'),
        (
            "curl -s \\\n -u ada:sesame https://example.com",
            "curl -s \\\n -u <SECRET> https://example.com",
        ),
        ("contraseña: sésamo", "contraseña: <SECRET>"),
        ("Mon mot de passe est hunter2", "Mon mot de passe est <SECRET>"),
        ("密码\uff1ahunter2。", "密码\uff1a<SECRET>。"),
        ("My account number is 12345678.", "My account number is <ACCOUNT>."),
        ("sort code 20-00-00, acct #AB-998877", "sort code <ACCOUNT>, acct #<ACCOUNT>"),
        ("Mi número de cuenta es 2100 0418 45 0200051332", "Mi número de cuenta es <ACCOUNT>"),
        ("mi móvil es 612 34 56 78", "mi móvil es <PHONE>"),
        ("Il mio cellulare è 312 345 6789", "Il mio cellulare è <PHONE>"),
        ("Mon numéro est 612345678", "Mon numéro est <PHONE>"),
        ("Kundennummer 55512347", "Kundennummer <ACCOUNT>"),
        ("My customer number is 55512347", "My customer number is <ACCOUNT>"),
        ("Membership no. 55512347", "Membership no. <ACCOUNT>"),
        ("Mon numéro de client est 55512347", "Mon numéro de client est <ACCOUNT>"),
        ("Pague a 0049 1500 05 1234567892", "Pague a <ACCOUNT>"),
        ('{"routingNumber": 121000358}', '{"routingNumber": "<ACCOUNT>"}'),
        ("me llamo juan y necesito ayuda", "me llamo <NAME> y necesito ayuda"),
        ("Sr. García, Madame Lefort", "Sr. <NAME>, Madame <NAME>"),
        ("Chamo-me Xisto. Ik heet Wobbe.", "Chamo-me <NAME>. Ik heet <NAME>."),
        ("Il mio nome è Ugo. Guten Tag Uwe,", "Il mio nome è <NAME>. Guten Tag <NAME>,"),
        ('{"cognome": "Neri", "voornaam": "Bo"}', '{"cognome": "<NAME>", "voornaam": "<NAME>"}'),
        ("Nací en Lugo el 4 de marzo de 1990", "Nací en Lugo el <BIRTH_DATE>"),
        ("Nasci a 4 de março de 1990", "Nasci a <BIRTH_DATE>"),
        ("Ma date de naissance est le 1er mars 1990", "Ma date de naissance est le <BIRTH_DATE>"),
        ("Ich bin am 4. März 1990 in Köln geboren", "Ich bin am <BIRTH_DATE> in Köln geboren"),
        ("Sono nato a Roma il 4 marzo 1990", "Sono nato a Roma il <BIRTH_DATE>"),
        ("Ik ben op 4 maart 1990 geboren", "Ik ben op <BIRTH_DATE> geboren"),
        ("Vivo en la calle mayor 5, Lugo", "Vivo en la <ADDRESS>, Lugo"),
        ("Calle de Alcalá 45, 3º B, 28014 Madrid", "<ADDRESS>, <ADDRESS>, <ADDRESS> Madrid"),
        ("Moro na rua das flores, 123", "Moro na <ADDRESS>"),
        ("J'habite au 12 rue victor hugo à Lyon", "J'habite au <ADDRESS> à Lyon"),
        ("Ich wohne Am Markt 7", "Ich wohne Am <ADDRESS>"),
        ("Abito in via Roma 12", "Abito in <ADDRESS>"),
        ("Ik woon op de Oude Markt 3", "Ik woon op de <ADDRESS>"),
        ('{"Senha": "a", "пароль": "b"}', '{"Senha": "<SECRET>", "пароль": "<SECRET>"}'),
    ],
)
def test_a_key_a_cue_or_a_shape_gives_a_value_away(text, left):
    assert kinds(redact(text)) == left
    assert redact(redact(text)) == redact(text)
    assert json.loads(redact(json.dumps([text]))) == [redact(text)]


@pytest.mark.parametrize(
    "text",
    [
        "My name is spelled wrong. My name is not on the card. Dear Customer, Dear Sir or Madam,",
        "Hello World! Hi Team, I'm Sorry. I am Claude. I'm Aria, your travel assistant.",
        "Albert Einstein was born in 1879. This is Python. Thanks.\nMake it shorter",
        "In 2020 Wall Street fell. API call 1234567 failed. Work: 2015 - 2019",
        '{"name": "Blue Widget", "seller_phone": null}',
        "Name: Wireless Mouse\nPrice: 20",
        "## Contact Us\nhelp.example.com",
        "A 5 minute drive, a 2 way street, 2 Google Drive accounts, a 16 GB Flash Drive",
        "Send it to Room 4. Via Slack 3 times. Run test suite 2. It took 30 ms. Then it ended.",
        "first_name = user.first_name\nlast_name: str\ncustomer_name: Optional[str]",
        "docker run -u 1000:1000 app; curl -u ada:$PASSWORD example.com",
        "Not an id: 529.982.247-26, 12345678A, SIN 130 692 545, my passport 2031-04-03",
        f"parcel {UNISSUED}",
        "logo@2x.png, my account is 1200.00 short, my account 2024-01-05, account number 2",
        '{"account_id": 12345678, "bank_account": "checking"}',
        "Sr. Engineer. Hola Mundo! Estimado Cliente, Liebe Grüße. Ich bin Kunde. Danke Ihnen.",
        "Vivo en Madrid 5 años. Ich wohne in Berlin. Eine Datei, Kein Ziel, Reino Unido",
        "the card was made at 1748503543012",
        "Bestellnummer 55512347, order number 55512347, customer number 2, invalid number 1234567",
        "4111\n1111\n1111\n1111",
        '{"name": "get_weather", "product_name": "Blue Widget", "client_name": "my-app"}',
        '{"customer_name": "the name of the customer", "address": "db.internal:5432"}',
        '{"customer": {"name": "Acme Corp"}, "full_name": "octo/hello", "user": "Good Morning"}',
        '{"properties": {"first_name": {"type": "string", "title": "First Name"}}}',
        '{"session_id": "1748503543012", "user_id": 4155550132, "thread_id": "c-17"}',
    ],
)
def test_clean_text_code_and_schemas_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        (CARD, CARD.translate({ord("1"): "\uff11", ord("4"): "\uff14"})),
        (f"card {CARD}", "card 4111 1111\n1111 1111"),
        (f"card {CARD}", "card 4111 1111 11\r\n11 1111"),
        ("+44 20 7946 0958", "+44 20\n7946 0958"),
        ("415-555-0132", "415-555-\n0132"),
        ("ada@example.com", "ada&#64;example&period;com"),
        ("ada@example.com", "ada\uff20exam\u200bple.com"),
        ("born on 4 March 1990", "born on 1990-03-04"),
    ],
)
def test_spellings_share_a_placeholder(value, spelling):
    assert redact(spelling) == redact(value) != value


def test_what_a_cue_gave_away_is_replaced_throughout():
    said = ["ADA will call. Adapt has Ada's code, hunter22.", "My name is Ada Lovelace, pin: 1234"]
    said += ["Password: hunter22", {"role": "Ada", "tools": ["Ada"], "n": 1234, "to": "Lovelace"}]
    first, second, _, last = clean = REDACTOR.json(said)
    ada, lovelace = re.findall(r"<NAME_\w+>", second)
    assert first.startswith(f"{ada} will call. Adapt has {ada}'s code, <SECRET_")
    assert last == {"role": "Ada", "tools": ["Ada"], "n": 1234, "to": lovelace}
    assert REDACTOR.json(clean) == clean


def test_a_name_that_is_also_a_word_is_replaced_only_as_a_name():
    left = "Dear <NAME>, ask <NAME> <NAME>. Will you? They will."
    assert kinds(redact("Dear Will, ask Will Turner. Will you? They will.")) == left


def test_an_answer_keeps_a_name_that_its_stored_question_has_in_the_clear():
    answer = {"customer_name": "Ada", "email": "ada@example.com"}
    assert REDACTOR.json(answer, asked="Ada, ada@example.com")["customer_name"] == "Ada"
    assert "@" not in REDACTOR.json(answer, asked="Ada, ada@example.com")["email"]
    assert kinds(REDACTOR.json(answer, asked="Adam")["customer_name"]) == "<NAME>"


def test_a_kind_can_be_left_alone():
    own = Redactor(b"k" * 32, Config(redaction={"allow": {"kinds": ["address"]}})).text
    assert kinds(own("Dear Ada, see 12 Oak Street")) == "Dear <NAME>, see 12 Oak Street"


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("My name is Ada Lovelace.", "ada lovelace"),
        ("My name is Ada Lovelace.", "Lovelace"),
        ("Ship to 12 Oak Street, Apt 4, Leeds", "12 Oak Street"),
        ("Ship to 12 Oak Street, Leeds LS1 4AP", "12 Oak Street Leeds LS1 4AP"),
        ("born on 4 March 1990", "1990-03-04"),
        ("passport C01X00T47", "c01x00t47"),
        ("CPF 52998224725", "529.982.247-25"),
        (f"card {UNISSUED}", UNISSUED),
        ('{"session_id": "5511987654321"}', "+55 11 98765-4321"),
        ("curl -u ada:sesame x", "ada:sesame"),
    ],
)
def test_a_value_given_alone_finds_what_it_became(stored, given):
    became = redact(stored)
    assert any(each in became for each in REDACTOR.spellings(given) if each.startswith("<"))
    assert not any(
        each in redact("My name is Bob. See 9 Elm Road") for each in REDACTOR.spellings(given)
    )


@pytest.mark.parametrize("spelling", ["+1415555{:04}", "sms-415555{:04}", "u{}@example.com"])
def test_a_placeholder_of_only_digits_is_no_phone_number_in_an_id(spelling):
    ids = [json.loads(redact(json.dumps({"session_id": spelling.format(n)}))) for n in range(2000)]
    stored = [each["session_id"] for each in ids]
    assert any(re.search(r"_[2-9]\d{11}>", each) for each in stored)
    assert {kinds(each).removeprefix("sms-") for each in stored} <= {"<PHONE>", "<EMAIL>"}

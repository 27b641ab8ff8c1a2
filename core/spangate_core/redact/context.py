"""What stands around a number, which is often all that tells a person's from an order's."""

import re

Span = tuple[int, int]

#: Words for numbers that have the shape of a phone number, an SSN or an IP address.
CODES = (
    "version|ver|release|build|firmware|section|order|invoice|ticket|tracking|sku|isbn|serial"
    "|reference|ref|transaction|amount|total|balance|price"
)
CODES_ABROAD = (
    "pedido|encomenda|commande|ordine|bestellung|bestellnummer|auftrag|bestelling|bestelnummer"
    "|factura|fatura|facture|fattura|rechnung|rechnungsnummer|factuur"
)
# Every look is this short, so that the time stays linear.
_WINDOW = 40
_CODE = re.compile(
    rb"(?<![a-z])(?:%b)s?(?:[ _-]?(?:number|no|id|code))?(?: is| was| of)?[ \\\"':=#._-]{0,6}\Z"
    % f"{CODES}|{CODES_ABROAD}".encode(),
    re.IGNORECASE,
)
# "ORD-" and "7-" begin an identifier, while "user-" may well be followed by a phone number.
_JOINED_BEFORE = re.compile(
    rb"(?:(?<!%[0-9A-F])[0-9A-Za-z]|[0-9A-Z][-_]|\d[.,]|[#$]|\xc2\xa3|\xe2\x82\xac)\Z"
)
_JOINED_AFTER = re.compile(rb"[0-9A-Za-z]|[-.]\d")


def before(text: bytes, start: int) -> bytes:
    return text[max(start - _WINDOW, 0) : start]


def is_a_code(text: bytes, start: int) -> bool:
    return bool(_CODE.search(before(text, start)))


def starts_alone(text: bytes, start: int) -> bool:
    return not _JOINED_BEFORE.search(text, max(start - 3, 0), start)


def stands_alone(text: bytes, start: int, end: int) -> bool:
    """Rule out part of a longer identifier, an amount, and what is labelled as something else."""
    return (
        starts_alone(text, start)
        and not _JOINED_AFTER.match(text, end)
        and not is_a_code(text, start)
    )

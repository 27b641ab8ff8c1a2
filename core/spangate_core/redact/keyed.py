"""What a value is, going by its key."""

import re

from spangate_core.redact import (
    accounts,
    cards,
    credentials,
    identities,
    media,
    people,
    phones,
    rules,
    streets,
)
from spangate_core.redact.places import KeyMeaning
from spangate_core.redact.rules import Detector

_SSN = re.compile(rb"\d{3}\D?\d\d\D?\d{4}")
_POSTCODE = re.compile(rb"(?=.*\d)[\dA-Z -]{4,10}")
_CHECKS = {
    KeyMeaning.MASKED: (rules.MASKED, rules.always),
    KeyMeaning.MEDIA: (rules.MEDIA, media.is_base64),
    KeyMeaning.PHONE: (rules.PHONE, phones.is_number),
    KeyMeaning.SSN: (rules.SSN, lambda value: bool(_SSN.fullmatch(value))),
    KeyMeaning.CARD: (rules.CARD, cards.is_number),
    KeyMeaning.ACCOUNT: (rules.ACCOUNT, accounts.is_account),
    KeyMeaning.NATIONAL_ID: (rules.NATIONAL_ID, identities.is_id),
    KeyMeaning.PASSPORT: (rules.PASSPORT, identities.is_id),
    KeyMeaning.BIRTH_DATE: (rules.BIRTH_DATE, identities.is_date),
    KeyMeaning.STREET: (rules.ADDRESS, streets.may_be_street),
    KeyMeaning.POSTCODE: (rules.ADDRESS, lambda value: bool(_POSTCODE.fullmatch(value))),
    KeyMeaning.NAME: (rules.NAME, people.may_be_name),
    KeyMeaning.USER_NAME: (rules.NAME, lambda value: people.may_be_name(value, login=True)),
    KeyMeaning.PERSON: (rules.NAME, lambda value: people.is_name(value, fewest=2)),
}
_SECRETS = KeyMeaning.SECRET, KeyMeaning.CREDENTIAL, KeyMeaning.PIN
#: The keys that can have a value replaced, or one below it, whatever the value holds.
TELLING = {*_CHECKS, *_SECRETS, KeyMeaning.USER, KeyMeaning.ID}


def detector_for(role: KeyMeaning, value: bytes) -> Detector | None:
    """Return the detector that replaces all of a value under a key of this role, if any does."""
    if role in _SECRETS:
        return rules.SECRET if credentials.is_secret(role, value) else None
    rule, fits = _CHECKS.get(role, (None, rules.never))
    if not fits(value):
        return None
    is_login = role is KeyMeaning.USER_NAME and value.isalpha() and value.islower()
    return rules.LOGIN if is_login else rule

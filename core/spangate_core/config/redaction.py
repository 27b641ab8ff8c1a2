"""The config of redaction."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from spangate_core.config.section import Section
from spangate_core.config.values import Pattern


def _check_kind(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("use up to 40 letters, digits, - or _, starting with a letter.")
    return name


def _check_word(word: str) -> str:
    if not word.strip():
        raise ValueError("it is empty. Write a value, or remove the entry.")
    return word.strip()


def _check_path(path: str) -> str:
    # JSONPath's spellings of "anywhere" and "every item" are what a path means here anyway.
    plain = re.sub(r"^\$\.+|\[\*?\]", "", path.strip())
    if not re.fullmatch(r"[^.\[\]]+(?:\.[^.\[\]]+)*", plain) or len(plain) > 200:
        raise ValueError(
            "expected up to 200 characters of keys joined by dots, such as customer.address. "
            "A list needs no index."
        )
    if not plain.strip("*."):
        raise ValueError("the path matches everything. Name at least one key.")
    return plain


Kind = Annotated[str, AfterValidator(_check_kind)]
Word = Annotated[str, AfterValidator(_check_word)]
KeyPattern = Annotated[str, AfterValidator(_check_path)]


class RedactionRule(Section):
    name: Kind = Field(description="Names the placeholder: `order` gives `<ORDER_…>`.")
    pattern: Pattern | None = Field(
        default=None, description="What to replace. Give this or `words`."
    )
    words: list[Word] = Field(default=[], description="Whole words to replace, in any case.")

    @model_validator(mode="after")
    def _one_way_to_match(self) -> Self:
        if bool(self.pattern) == bool(self.words):
            raise ValueError("a rule needs either a pattern or a list of words.")
        return self


BuiltInKind = Literal[
    "account",
    "address",
    "birth_date",
    "card",
    "email",
    "iban",
    "ip",
    "name",
    "national_id",
    "passport",
    "phone",
    "ssn",
]


class Allow(Section):
    kinds: list[BuiltInKind] = Field(
        default=[], description="Kinds of personal data that are left alone, such as `address`."
    )
    values: list[Word] = Field(default=[], description="Detected values that are left alone.")
    patterns: list[Pattern] = Field(
        default=[], description="The same, for a value that a pattern matches in full."
    )
    paths: list[KeyPattern] = Field(
        default=[], description="Attribute and JSON paths that are left alone."
    )


class Ner(Section):
    at: Literal["arrival", "replay"] = Field(
        default="arrival",
        description="Whether it reads all text as it arrives, or only a case that is about to go "
        "to a provider that did not serve it.",
    )
    model: Word = Field(
        default="dslim/bert-base-NER", description="An id on the Hugging Face hub, or a folder."
    )
    revision: str | None = Field(
        default=None, description="Pins a model of the hub. Default: the latest."
    )
    labels: dict[str, Kind] = Field(
        default={"PER": "name", "LOC": "place"},
        min_length=1,
        description="The model's labels to replace, each with the name of its placeholder. "
        "With `at: replay`, the default is `PER` alone.",
    )
    threshold: float = Field(default=0.5, gt=0, lt=1, description="How sure the model must be.")

    @model_validator(mode="before")
    @classmethod
    def _people_only(cls, given: object) -> object:
        # Without its towns and countries, a candidate would fail cases that it can answer.
        if isinstance(given, dict) and given.get("at") == "replay":
            return {"labels": {"PER": "name"}} | given
        return given


class Redaction(Section):
    rules: list[RedactionRule] = Field(default=[], description="Your own rules.")
    mask: list[KeyPattern] = Field(
        default=[], description="Attribute and JSON paths whose values become `<MASKED_…>`."
    )
    drop: list[KeyPattern] = Field(
        default=[], description="Attribute and JSON paths that are removed."
    )
    allow: Allow = Field(
        default=Allow(), description="What is not redacted, unless `mask` or `drop` names it."
    )
    ner: Ner | None = Field(
        default=None,
        description="A model that [finds names and places](redaction.md#names). It needs the "
        "extra `ner`.",
    )

"""Which words are people's names, going by mimesis, and which are English, going by pyspellchecker.

Their data files are read on first use. Importing either library would cost more than all of this.
"""

import functools
import gzip
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import ijson
import orjson

from spangate_core.redact.words import word_set

# Counts in pyspellchecker's corpus. "john" has 7,000, "grace" 24,000 and "young" 430,000.
_RAREST, _RARE, _UNUSUAL, _ORDINARY, _EVERYDAY = 50, 1_000, 3_000, 11_000, 60_000
# The lists have little of Asia and Africa in Latin letters.
_MORE_SURNAMES = word_set("""
    Abdullah Adeyemi Agarwal Ahmed Ali Banerjee Chatterjee Chaudhary Choi Chopra Desai Diallo
    Gupta Hassan Huang Hussain Ibrahim Ito Iyer Jain Joshi Kapoor Kaur Khan Kobayashi Kumar Liu
    Mehta Mensah Mishra Mohamed Mwangi Nair Nakamura Okafor Okeke Pham Rahman Rao Reddy Sato Shah
    Sharma Singh Suzuki Takahashi Tanaka Verma Watanabe Yadav Yamamoto Zhang Zhao Zhou
""")


class Name(NamedTuple):
    given: bool
    #: A given name in English, or in several other languages.
    common: bool
    surname: bool
    common_surname: bool
    #: As likely to be an ordinary word, as "Grace" and "Brown" are.
    is_word: bool


class _Hashes:
    """A set of words in a tenth of the memory."""

    def __init__(self, hashes: Iterable[int]) -> None:
        self._sorted = array("q", sorted(hashes))

    def __contains__(self, word: str) -> bool:
        at = bisect_left(self._sorted, mark := hash(word))
        return mark in self._sorted[at : at + 1]


class Lexicon:
    def __init__(self) -> None:
        self._read_words(_folder("spellchecker") / "resources" / "en.json.gz")
        datasets = _folder("mimesis") / "datasets"
        self._read_names(datasets)
        places = orjson.loads((datasets / "en" / "address.json").read_bytes())
        firms = orjson.loads((datasets / "en" / "finance.json").read_bytes())
        self.regions = frozenset([*places["state"]["name"], *places["country"]["name"]])
        self.towns_and_firms = frozenset([*places["city"], *firms["company"]["name"]])

    def name(self, word: str) -> Name:
        """Of "Anne-Marie", the first part decides."""
        word = word.partition("-")[0]
        count, common = self._count(word), word in self._common
        common_surname = word in self._common_surnames
        # Some language has nearly every short English word as a name.
        given = count < _EVERYDAY if common else not count and word in self._given
        surname = common_surname or (not count and word in self._surnames)
        is_word = count > (_ORDINARY if given else _UNUSUAL)
        return Name(given, given and common, surname, common_surname, is_word)

    def is_english(self, word: str) -> bool:
        """Well-known names count too, such as "Mozart" and "Toronto"."""
        return word.lower() in self._words

    def _is_telling(self, word: str) -> bool:
        if not self._count(word):
            return True
        name = self.name(word)
        return name.given or (name.common_surname and not name.is_word)

    def _count(self, word: str) -> int:
        return self._counts.get(word.lower(), 0)

    def _read_words(self, path: Path) -> None:
        words = array("q")
        self._counts: dict[str, int] = {}
        with gzip.open(path) as file:
            for word, count in ijson.kvitems(file, ""):
                if count > _RAREST:
                    words.append(hash(word))
                    if count > _RARE:
                        self._counts[word] = count
        self._words = _Hashes(words)

    def _read_names(self, datasets: Path) -> None:
        given: dict[str, set[str]] = {}
        surnames = array("q")
        self._common_surnames = set(_MORE_SURNAMES)
        for path in datasets.glob("*/person.json"):
            listed, language = orjson.loads(path.read_bytes()), path.parent.name[:2]
            given.setdefault(language, set()).update(_capitalised(listed.get("names", [])))
            surnames.extend(map(hash, family := _capitalised(listed.get("surnames", []))))
            if language == "en":
                self._common_surnames.update(family)
        languages = Counter(chain.from_iterable(given.values()))
        self._given, self._surnames = _Hashes(map(hash, languages)), _Hashes(surnames)
        self._common = _Hashes(
            hash(word) for word, count in languages.items() if count > 2 or word in given["en"]
        )
        #: In UTF-8. Every name that is found without a cue has one of these words.
        self.telling = frozenset(
            word.encode()
            for word in chain(languages, self._common_surnames)
            if self._is_telling(word)
        )


@functools.cache
def lexicon() -> Lexicon:
    return Lexicon()


def _folder(package: str) -> Path:
    spec = find_spec(package)
    if not spec or not spec.origin:
        raise ModuleNotFoundError(f"redaction needs the package {package}.", name=package)
    return Path(spec.origin).parent


def _capitalised(listed: Any) -> list[str]:
    """Some lists are split by gender."""
    words = chain.from_iterable(listed.values()) if isinstance(listed, dict) else listed
    return list(filter(str.istitle, words))

"""Names and places, found by a model. Needs the extra ``ner``."""

import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import orjson

from spangate_core.config import Config

_FILES = "config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors"
# In tokens. Windows overlap, so that a name at the edge of one is inside the next.
_WINDOW, _MARGIN = 256, 24
_LONGEST_WORD = 100
# As BERT splits: each mark of punctuation and each Chinese character stands alone.
_WORD = re.compile(r"(?:[^\W_\u3400-\u9fff]|[\u0300-\u036f])+|\S")
_STREET = re.compile(
    rb"(?i)(?:\b(?:street|st|road|rd|avenue|ave|lane|drive|way|boulevard|blvd|court|terrace|square)"
    rb"|stra(?:ss|\xc3\x9f)e|straat|weg|platz|gasse)$|^(?:rue|via|calle|avenida|rua)\b"
)
_HOUSE = rb"\b\d{1,5}[A-Za-z]?\b"

Found = tuple[int, int, str]


def load_names(config: Config) -> "Names":
    settings, key = config.redaction.ner, ("redaction", "ner")
    assert settings
    try:
        return _load(settings.model, settings.revision, tuple(settings.labels), settings.threshold)
    except ImportError:
        raise config.fault(key, "needs an extra: pip install '.[ner]'.") from None
    except _Unsuitable as error:
        raise config.fault(key, str(error)) from None
    except Exception as error:
        raise config.fault(
            key,
            f"the model cannot be loaded ({type(error).__name__}). Name a hub id that can be "
            f"reached, or a folder with {', '.join(_FILES)}.",
        ) from None


class _Unsuitable(Exception):
    pass


# A redactor is built for each reload and each call of the API, and a model is large.
@functools.lru_cache(maxsize=1)
def _load(model: str, revision: str | None, labels: tuple[str, ...], threshold: float) -> "Names":
    folder = Path(model).expanduser()
    if not folder.is_dir() and not model.startswith((".", "/", "~")):
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        from huggingface_hub import hf_hub_download

        for name in _FILES:
            folder = Path(str(hf_hub_download(model, name, revision=revision))).parent
    return Names(folder, labels, threshold)


class Names:
    def __init__(self, folder: Path, labels: tuple[str, ...], threshold: float) -> None:
        from safetensors.numpy import load_file

        from spangate_core.redact.bert import Bert

        config, spelling = (orjson.loads((folder / name).read_bytes()) for name in _FILES[:2])
        if config.get("model_type") != "bert" or config.get("hidden_act") != "gelu":
            raise _Unsuitable("only BERT models run, such as dslim/bert-base-NER.")
        known = {int(n): re.sub("^[BIELSU]-", "", tag) for n, tag in config["id2label"].items()}
        if missing := sorted(set(labels) - set(known.values())):
            choice = ", ".join(sorted(set(known.values()) - {"O"}))
            raise _Unsuitable(f"the model has no label {missing[0]}. Choose from: {choice}.")
        self._columns = {label: [n for n in known if known[n] == label] for label in labels}
        self._threshold = threshold
        words = (folder / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
        self._vocabulary = {word: index for index, word in enumerate(words)}
        self._ends = self._vocabulary["[CLS]"], self._vocabulary["[SEP]"]
        self._lowercase = spelling.get("do_lower_case", True)
        self._model = Bert(config, load_file(folder / "model.safetensors"))
        # A system prompt comes with every call.
        self._classify = functools.lru_cache(maxsize=2048)(self._labels)
        self.find(b"Fail now if the weights do not fit.")

    def find(self, raw: bytes) -> list[Found]:
        """Return the spans of bytes that hold an entity, each with its label."""
        # Identifiers and hashes are not prose, and the model finds names in them.
        if not re.search(rb"\S\s+\S|^\s*[A-Z\xc3][a-z\x80-\xff]+\s*$", raw):
            return []
        text = re.sub("[\udc80-\udcff]", " ", raw.decode(errors="surrogateescape"))
        offsets = [0, *itertools.accumulate(len(character.encode()) for character in text)]
        found: list[Found] = []
        for start, end, label in self._words(text):
            start, end = offsets[start], offsets[end]
            if found and found[-1][2] == label and raw[found[-1][1] : start] in b" -'":
                start = found.pop()[0]
            found.append((start, end, label))
        return [_with_house_number(raw, *entity) for entity in found]

    def _words(self, text: str) -> Iterator[Found]:
        ids: list[int] = []
        words, step = [], _WINDOW - 2 * _MARGIN
        for word in _WORD.finditer(text):
            words.append((len(ids), word.span()))
            ids += self._pieces(word[0])
        labels: list[str] = []
        for start in range(0, len(ids), step):
            lead = min(start, _MARGIN)
            window = self._classify(tuple(ids[start - lead : start + step + _MARGIN]))
            labels += window[lead : lead + step]
        # A model is trained on the first piece of each word.
        return ((*span, labels[first]) for first, span in words if labels[first])

    def _pieces(self, word: str) -> list[int]:
        """WordPiece, written out because the tokenizers package does not report offsets."""
        word = unicodedata.normalize("NFC", word)
        if self._lowercase:
            word = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word.lower()))
        unknown = [self._vocabulary["[UNK]"]]
        pieces: list[int] = []
        while 0 < len(word) <= _LONGEST_WORD:
            mark = "##" if pieces else ""
            ends = (end for end in range(len(word), 0, -1) if mark + word[:end] in self._vocabulary)
            if not (end := next(ends, 0)):
                return unknown
            pieces.append(self._vocabulary[mark + word[:end]])
            word = word[end:]
        return pieces or unknown

    def _labels(self, ids: tuple[int, ...]) -> list[str]:
        labels = []
        for row in self._model.classify([self._ends[0], *ids, self._ends[1]])[1:-1]:
            score, label = max((row[each].sum(), label) for label, each in self._columns.items())
            labels.append(label if score >= self._threshold else "")
        return labels


def _with_house_number(raw: bytes, start: int, end: int, label: str) -> Found:
    if _STREET.search(raw[start:end]):
        if number := re.compile(_HOUSE + rb",? \Z").search(raw, max(start - 9, 0), start):
            return number.start(), end, label
        if number := re.compile(b" " + _HOUSE).match(raw, end):
            return start, number.end(), label
    return start, end, label

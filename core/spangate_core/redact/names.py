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
    # The hub's client reads these once, when it or transformers is first imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    folder = Path(model).expanduser()
    if not folder.is_dir() and not model.startswith((".", "/", "~")):
        from huggingface_hub import hf_hub_download

        for name in _FILES:
            folder = Path(str(hf_hub_download(model, name, revision=revision))).parent
    return Names(folder, labels, threshold)


class Names:
    def __init__(self, folder: Path, labels: tuple[str, ...], threshold: float) -> None:
        config = orjson.loads((folder / "config.json").read_bytes())
        if config.get("model_type") != "bert":
            raise _Unsuitable("only BERT models run, such as dslim/bert-base-NER.")
        known = {int(n): re.sub("^[BIELSU]-", "", tag) for n, tag in config["id2label"].items()}
        if missing := sorted(set(labels) - set(known.values())):
            choice = ", ".join(sorted(set(known.values()) - {"O"}))
            raise _Unsuitable(f"the model has no label {missing[0]}. Choose from: {choice}.")
        self._columns = {label: [n for n in known if known[n] == label] for label in labels}
        self._threshold = threshold
        from transformers import BertForTokenClassification, BertTokenizer

        # Without its vocabulary a tokenizer still loads, and knows no word.
        (folder / "vocab.txt").stat()
        self._tokenizer = BertTokenizer.from_pretrained(folder, local_files_only=True)
        self._model, loaded = BertForTokenClassification.from_pretrained(
            folder, dtype="float32", use_safetensors=True, output_loading_info=True
        )
        # Those would be filled in at random.
        if loaded["missing_keys"]:
            raise _Unsuitable("model.safetensors lacks weights of a token classifier.")
        self._pieces = functools.lru_cache(maxsize=2**15)(self._word_pieces)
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

    def has_word(self, word: str) -> bool:
        """Whether the vocabulary holds it whole, as it does common words."""
        pieces = self._pieces(word)
        return len(pieces) == 1 and pieces[0] != self._tokenizer.unk_token_id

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

    def _word_pieces(self, word: str) -> list[int]:
        word = unicodedata.normalize("NFC", word)
        pieces: list[int] = self._tokenizer.encode(word, add_special_tokens=False)
        return pieces or [self._tokenizer.unk_token_id]

    def _labels(self, ids: tuple[int, ...]) -> list[str]:
        import torch

        window = torch.tensor([[self._tokenizer.cls_token_id, *ids, self._tokenizer.sep_token_id]])
        with torch.inference_mode():
            rows = self._model(window).logits[0, 1:-1].softmax(-1).numpy()
        labels = []
        for row in rows:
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

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from spangate_core.config import Config
from spangate_core.errors import ConfigError
from spangate_core.redact import Redactor


def redactor(**ner):
    return Redactor(b"k" * 32, Config.model_validate({"redaction": {"ner": ner}}))


def test_without_its_model_there_is_no_redactor(tmp_path):
    with pytest.raises(ConfigError, match=r"redaction\.ner: (the model cannot|needs an extra)"):
        redactor(model=str(tmp_path))


@pytest.mark.real
def test_a_real_model_finds_names_and_streets(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    redact = redactor(model="dslim/bert-base-NER").text
    filler = "It is late. " * 60
    text = f"{filler}The café is shut. Sarah Miller flew to Paris. Mail ada@example.com."
    once = redact(json.dumps({"model": "Claude", "content": text}))
    assert json.loads(re.sub(r"_[0-9a-f]{12}>", ">", once)) == {
        "model": "Claude",
        "content": f"{filler}The café is shut. <NAME> <NAME> flew to <PLACE>. Mail <EMAIL>.",
    }
    assert redact(once) == once
    with pytest.raises(ConfigError, match="no label CITY"):
        redactor(model="dslim/bert-base-NER", labels={"CITY": "city"})


LOAD_AND_WATCH = """
import sys
from spangate_core.config import Config
from spangate_core.redact import Redactor

used = []
network = "socket.connect", "socket.getaddrinfo"
sys.addaudithook(lambda event, _: event in network and used.append(event))
config = Config.model_validate({"redaction": {"ner": {"model": sys.argv[1]}}})
clean = Redactor(b"k" * 32, config).text("Ask Sarah Miller.")
print(clean[:9], len(used), sys.modules["huggingface_hub.constants"].HF_HUB_DISABLE_TELEMETRY)
"""


@pytest.mark.real
def test_a_model_in_a_folder_runs_without_telemetry_or_any_connection(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors"):
        folder = Path(hf_hub_download("dslim/bert-base-NER", name)).parent
    switches = "HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK"
    plain = {name: value for name, value in os.environ.items() if name not in switches}
    command = [sys.executable, "-c", LOAD_AND_WATCH, folder]
    done = subprocess.run(command, env=plain, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("Ask <NAME 0 True\n", "")

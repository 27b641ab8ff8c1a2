"""The price list changes when the user asks, and only then."""

import functools
import json
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from spangate_core.config import load_config
from spangate_core.prices import Prices
from spangate_core.records.calls import Usage
from tests.support.clock import START


def listing(dollars):
    prices = {"input_mtok": dollars, "output_mtok": dollars}
    model = {"id": "gpt-9", "match": {"equals": "gpt-9"}, "prices": prices}
    seller = {"id": "openai", "name": "OpenAI", "api_pattern": r"https://api\.openai\.com"}
    return json.dumps([seller | {"models": [model]}])


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("keys", [{}, {"price_list": "shared/prices.json"}])
def test_a_fetched_list_is_used_and_a_bad_one_changes_nothing(spangate, site, keys):
    def cost():
        config = load_config(spangate.folder / "spangate.yaml", {})
        return Prices(config).of_model("new", START).cost(Usage(1000, output_tokens=0))

    folder, url = site
    models = {"new": {"provider": "openai", "model": "gpt-9"}}
    spangate.configure(providers={"openai": {}}, models=models, **keys)
    for name, content in ("2", listing(2)), ("3", listing(3)), ("page", "<html>"), ("none", "[]"):
        (folder / name).write_text(content)

    assert "Wrote the new list" in spangate.run("update-prices", f"{url}/2").stdout
    assert cost() == 2_000_000
    for name, cause in ("page", "not a price list"), ("none", "not a price"), ("gone", "404"):
        assert cause in spangate.run("update-prices", f"{url}/{name}", expect=3).stderr
    assert cost() == 2_000_000
    spangate.run("update-prices", str(folder / "3"))
    assert cost() == 3_000_000

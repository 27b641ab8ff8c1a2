"""What holds of every route at once, on a store with markup wherever it can be."""

import html
from html.parser import HTMLParser

import jsonschema

from tests.support.databases import ON_BOTH
from tests.support.pages import GETS, MARKUP, POSTS, SEALED, TASK, words

OPENING = {"name": "g", "reason": MARKUP, "by": MARKUP}


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def require_inert(page, *, report=False):
    assert "<script>" not in page
    for tag, attributes in Elements(page).found:
        assert not any(name == "style" or name.startswith("on") for name in attributes)
        assert tag != "style" or report
        for address in filter(None, map(attributes.get, ("src", "href", "action"))):
            assert not report
            assert address.startswith("/")
            assert not address.startswith("//")


async def test_no_get_shows_the_seal_runs_markup_or_changes_anything(pages, full, stored_text):
    await pages.get("/label", task="chat")  # Which holds an answer for this person.
    before, shown = await stored_text(), {}
    assert SEALED in before
    for path in GETS:
        response = await pages.get(path, **full(path))
        assert SEALED not in response.text, path
        if not path.startswith("/api/"):
            require_inert(response.text, report=path == "/gate/report")
            shown[path] = html.unescape(response.text)
    assert (await pages.json("/cases", task=TASK, q=SEALED))["items"] == []
    assert await stored_text() == before

    plain = {path for path, page in shown.items() if MARKUP not in page}
    assert plain == {"/gate/verdicts", "/spend"}
    assert f"result of {MARKUP}" in shown["/case"]
    assert f"revision {MARKUP}" in shown["/gate"]
    assert "came out the same" in shown["/gate/report"]

    opened = await pages.post("/gate/lost-pairs", **OPENING)
    require_inert(opened.text)
    assert f"{SEALED} question" in words(opened)
    # Having been opened once changes nothing for the next reader.
    for path in "/gate", "/gate/report", "/audit", "/api/v1/status":
        assert SEALED not in (await pages.get(path, **full(path))).text
    require_inert((await pages.get("/audit")).text)


def closed(schema):
    """Have a key that is not described fail too."""
    if isinstance(schema, dict):
        more = {"additionalProperties": False} if schema.get("type") == "object" else {}
        return more | {key: closed(value) for key, value in schema.items()}
    return [*map(closed, schema)] if isinstance(schema, list) else schema


@ON_BOTH
async def test_the_description_fits_every_answer_and_pages_add_up(pages, full, world):
    await world.look(margin=0.5)
    described = closed(await pages.json("/openapi.json"))
    assert described["openapi"] == "3.1.0"
    served = {path for path in GETS if path.startswith("/api/") and "openapi" not in path}
    assert described["paths"].keys() == {*served, *(p for p in POSTS if p.startswith("/api/"))}

    def check(value, content):
        schema = content["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": described["components"]})

    for path, methods in described["paths"].items():
        [(method, operation)] = methods.items()
        if "/review" in path:  # Nothing is owed here; test_reviewing.py checks these.
            continue
        if method == "post":
            check(OPENING, operation["requestBody"])
            response = await pages.client.post(path, json=OPENING)
        else:
            required = [each["name"] for each in operation["parameters"] if each["required"]]
            response = await pages.get(path, **{name: full(path)[name] for name in required})
        assert response.json().get("items") != [] or path.endswith("/spend"), path
        check(response.json(), operation["responses"]["200"])
    check(await pages.json("/gate", 404, name="none"), operation["responses"]["default"])

    for path in "/gates", "/tasks", "/cases", "/audit", "/ledger":
        whole, walked, token = await pages.json(path, task=TASK), [], ""
        assert len(whole["items"]) > 1, path
        assert whole["next_page_token"] == ""
        for _ in whole["items"]:
            page = await pages.json(path, task=TASK, page_size=1, page_token=token)
            walked, token = walked + page["items"], page["next_page_token"]
        assert (walked, token) == (whole["items"], ""), path

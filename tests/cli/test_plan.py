import json
import re
import time

import pytest
import yaml

from spangate.access.store import read_store
from spangate_core.clock import iso
from spangate_core.config import load_config
from spangate_gate.explore.plan.planning import latest_plan
from tests.support.provider import FakeProvider, Raw, completion, error, question
from tests.support.spangate import ANY_PORTS, eventually

ROUTE = "Route the ticket to one of the queues billing, shipping and returns. Name the queue alone."
REPLY = "Write a friendly reply to the customer of a camping shop, and offer a next step."
QUEUES = "billing", "shipping", "returns"
GOOD = (
    "Thank you for writing to us about this. I have looked into it and will sort it out today, {}"
)
BAD = "We get a great many messages like this one, and there is really nothing that we can do, {}"
PRICES = {"big": 10, "mid": 3, "small": 1, "tiny": 0.1}


def number_in(text):
    return int(re.search(r"Ticket (\d+)", text)[1])


def right(number):
    return QUEUES[number % 3]


def call(number, instructions, output, model="big-1", **more):
    return {
        "messages": [
            {"role": "system", "content": instructions},
            {"role": "user", "content": f"Ticket {number}"},
        ],
        "output": output,
        "model": model,
        "task": "support",
        "started_at": iso(int(time.time()) - 600),
        "usage": {"input_tokens": 100, "output_tokens": 10},
    } | more


def routed(count=500, wrong_every=10**9, **more):
    """Production errs on one ticket in `wrong_every`."""
    return [call(n, ROUTE, right(n + ((n + 1) % wrong_every == 0)), **more) for n in range(count)]


def replies(count=200):
    return [call(n, REPLY, GOOD.format("as I said.")) for n in range(1000, 1000 + count)]


def judged(asked):
    exhibit = json.loads(asked[asked.index("{") : asked.rindex("}") + 1])
    wanted = right(number_in(exhibit["conversation"][-1]["text"]))
    a, b = (exhibit[side]["text"] for side in ("answer_a", "answer_b"))
    good = [text == wanted or text.startswith("Thank") for text in (a, b)]
    word = "TIE" if good[0] == good[1] else "A" if good[0] else "B"
    return re.search(rf"\b{word}-[A-Z]+", asked)[0]


def answering(routes_badly=("tiny-1",), writes_badly=("tiny-1", "small-1")):
    def answer(body):
        asked, model = question(body), body["model"]
        if "answer_a" in asked:
            return judged(asked)
        number = number_in(asked)
        if body["messages"][0]["content"] == ROUTE:
            return right(number + (model in routes_badly))
        return (BAD if model in writes_badly else GOOD).format(f"says {model}.")

    return answer


@pytest.fixture
def provider():
    with FakeProvider() as fake:
        fake.answer = answering()
        yield fake


def load(spangate, *calls):
    (spangate.folder / "calls.jsonl").write_text("\n".join(map(json.dumps, calls)))
    spangate.run("import", "calls.jsonl")


def configure(spangate, provider, names=PRICES, **sections):
    prices = {name: {"input": PRICES[name], "output": 4 * PRICES[name]} for name in names}
    spangate.configure(
        **{
            "providers": {"fake": {"base_url": provider.url}},
            "models": {
                name: {"provider": "fake", "model": f"{name}-1", "price": price}
                for name, price in prices.items()
            },
            "budget": {"daily_usd": 50},
        }
        | sections
    )


def test_from_the_bill_to_a_verdict(spangate, provider):
    configure(spangate, provider)
    path = spangate.folder / "spangate.yaml"
    path.write_text(before := f"# Ours.\n{path.read_text()}# The end.\n")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400}}
    receipts = [
        call(n, "Read the total of this receipt, in euros.", "12", task="receipts")
        for n in range(8)
    ]
    for each in receipts:
        each["messages"][1]["content"] = [{"type": "text", "text": f"{id(each)}"}, image]
    load(spangate, *routed(), *replies(), *receipts)

    estimate = spangate.json("plan")
    route, reply, receipt = estimate["rows"]
    assert not provider.requests
    assert (route["shortlist"], route["proposal"]) == (["tiny-1", "small-1", "mid-1"], None)
    assert route["monthly_saving_usd"] == pytest.approx(0.99 * route["monthly_usd"])
    assert 15 <= route["reviews"] <= 30
    assert 150 <= reply["reviews"] <= 260
    assert route["days_of_traffic"] == pytest.approx((route["pairs"] - 150) / 150)
    assert (receipt["advice"], "keep_media" in receipt["note"]) == ("untestable", True)
    assert "HTTP 404" in estimate["notes"][0]
    assert spangate.run("plan").stdout.splitlines()[-1].startswith("Total: at most $")

    done = spangate.run("plan", "--paid", "--cap", "5", "--write", "--json")
    plan = json.loads(done.stdout)
    route, reply, _ = plan["rows"]
    assert (route["proposal"], reply["proposal"]) == ("small-1", "mid-1")
    assert plan["monthly_saving_usd"] == pytest.approx(
        0.9 * route["monthly_usd"] + 0.7 * reply["monthly_usd"]
    )
    assert [each["cases"] for each in route["candidates"]] == [10, 60, 0]
    assert "forecast" in reply["note"]
    assert plan["spent_usd"] == spangate.json("spend")["total_usd"] > 0
    sealed = {c["conversation"] for c in spangate.calls() if c["partition"] == "decision"}
    shown = [c for c in spangate.calls("support") if c["partition"] in ("train", "validation")]
    sent = {number_in(json.dumps(each)) for each in provider.requests}
    assert sealed
    assert sent <= {number_in(each["messages"][-1]["content"]) for each in shown}

    kept = read_store(load_config(path, {}), latest_plan, load_config(path, {}), time.time())
    assert [(row.proposal, row.gate) for row in kept.rows] == [
        (row["proposal"], row["gate"]) for row in plan["rows"]
    ]
    assert (kept.screened, kept.monthly_saving_usd) == (True, plan["monthly_saving_usd"])

    written, calls = path.read_text(), len(provider.requests)
    assert written.startswith(before)
    again = spangate.json("plan", "--paid", "--cap", "5", "--write")
    assert (path.read_text(), len(provider.requests)) == (written, calls)
    assert again["monthly_saving_usd"] == plan["monthly_saving_usd"]
    assert r"test small-1" in spangate.run("plan", "--markdown").stdout.replace("\\", "")

    def gates():
        found = spangate.json("status")["gates"]
        return found[route["gate"]]["final"] and found[reply["gate"]]["reviews_owed"] and found

    with spangate.serve():
        passed = eventually(gates)[route["gate"]]
    assert passed["verdict"] == "meets_gate"
    assert passed["projected_monthly_savings_usd"] == pytest.approx(route["monthly_saving_usd"])
    assert passed["watch_monthly_usd"] <= 0.2 * route["monthly_saving_usd"]


def test_a_better_classifier_is_not_dropped_for_differing(spangate, provider):
    configure(spangate, provider, ["big", "small"])
    load(spangate, *routed(wrong_every=4))
    [row] = spangate.json("plan", "--paid")["rows"]
    assert (row["proposal"], row["forecast"]) == ("small-1", True)
    assert row["candidates"][0]["difference"] > 0
    # What was paid for is enough to write the gate.
    calls = len(provider.requests)
    assert spangate.json("plan", "--write")["written"]
    assert len(provider.requests) == calls


def test_a_judge_that_cannot_be_read_lets_no_bad_model_through(spangate, provider):
    configure(spangate, provider, ["big", "tiny"])
    provider.answer = lambda body: "billing"
    load(spangate, *routed(200))
    [row] = spangate.json("plan", "--paid", "--write")["rows"]
    assert (row["advice"], row["proposal"], row["monthly_saving_usd"]) == ("keep", None, 0)
    assert "no opinion" in row["candidates"][0]["note"]


def test_the_cap_goes_to_the_biggest_use_first(spangate, provider):
    configure(spangate, provider, ["big", "small"])
    load(spangate, *routed(), *replies())
    done = spangate.run("plan", "--paid", "--cap", "0.05", "--json")
    plan = json.loads(done.stdout)
    assert [row["advice"] for row in plan["rows"]] == ["test", "not_screened"], done.stdout
    assert 0 < spangate.json("spend")["total_usd"] <= 0.05
    assert "--cap" in plan["rows"][1]["note"]


def test_a_small_use_is_not_worth_it_and_costs_nothing(spangate, provider):
    configure(spangate, provider)
    load(spangate, *routed(20))
    plan = spangate.json("plan", "--paid", "--write")
    assert (plan["rows"][0]["advice"], plan["monthly_saving_usd"]) == ("not_worth_it", 0)
    assert (provider.requests, plan["written"]) == ([], False)
    assert "not worth it" in spangate.run("plan").stdout


def test_allowed_providers_and_the_notice(spangate, provider):
    with FakeProvider() as other:
        providers = {"fake": {"base_url": provider.url}, "other": {"base_url": other.url}}
        configure(spangate, provider, providers=providers)
        config = yaml.safe_load((spangate.folder / "spangate.yaml").read_text())
        config["models"]["small"]["provider"] = "other"
        spangate.configure(**config)
        load(spangate, *routed(200))
        assert 'its text to provider "other"' in spangate.run("plan").stderr
        spangate.configure(**config, tasks={"support": {"allowed_providers": ["fake"]}})
        done = spangate.run("plan", "--paid", "--json")
    [row] = json.loads(done.stdout)["rows"]
    assert (row["shortlist"], row["proposal"]) == (["tiny-1", "mid-1"], "mid-1")
    assert (other.requests, "other" in done.stderr) == ([], False)


def test_the_same_model_with_less_reasoning(spangate, provider):
    configure(spangate, provider, ["big"])
    usage = {"input_tokens": 100, "output_tokens": 500, "reasoning_tokens": 490}
    load(spangate, *routed(200, usage=usage, params={"reasoning_effort": "high"}))

    def answer(body):
        asked, effort = question(body), body.get("reasoning_effort")
        if "answer_a" in asked:
            return judged(asked)
        return completion(right(number_in(asked) + (effort == "low")), usage=(100, 200))

    provider.answer = answer
    [row] = spangate.json("plan", "--paid", "--write")["rows"]
    assert row["subject"] == "big-1 (reasoning: medium)"
    assert row["monthly_saving_usd"] == pytest.approx(row["monthly_usd"] * (1 - 900 / 2100))
    config = load_config(spangate.folder / "spangate.yaml", {})
    gate = config.gates[row["gate"]]
    assert config.models[gate.reference].params == {"reasoning_effort": "high"}
    assert config.models[gate.candidate].params == {"reasoning_effort": "medium"}


def test_with_only_a_key_a_retiring_model_gets_a_successor(spangate, provider):
    (path := spangate.folder / "spangate.yaml").unlink()
    listen = {f"SPANGATE_LISTEN_{name.upper()}": port for name, port in ANY_PORTS.items()}
    spangate.environment = listen | {"OPENAI_API_KEY": "a-key", "OPENAI_BASE_URL": provider.url}
    offered = "gpt-4o-mini", "gpt-4.1-nano", "gpt-6-luna", "gpt-6.1-terra", "tts-1", "unpriced"
    provider.models = Raw(200, json.dumps({"data": [{"id": each} for each in offered]}))
    usual = answering(routes_badly=["gpt-6-luna"])
    provider.answer = lambda body: (
        error(404, "model_not_found") if body["model"] == "gpt-4o-mini" else usual(body)
    )
    load(spangate, *routed(model="gpt-4o-mini", provider="openai"))

    assert "--cap" in spangate.run("plan", "--paid", expect=3).stderr
    [row] = spangate.json("plan", "--paid", "--cap", "5", "--write")["rows"]
    assert (row["shortlist"], row["proposal"]) == (["gpt-6-luna", "gpt-6.1-terra"], "gpt-6.1-terra")
    assert (row["monthly_saving_usd"] < 0, "costs more" in row["note"]) == (True, True)
    config = load_config(path, {})
    assert (config.budget.total_usd, config.gates[row["gate"]].reference) == (5, "recorded")
    assert "a-key" not in path.read_text()
    with spangate.serve():
        eventually(lambda: spangate.json("status")["gates"][row["gate"]]["verdict"] == "meets_gate")


def test_without_calls_and_with_a_bad_key(spangate, provider):
    assert "spangate import" in spangate.run("plan").stdout
    assert spangate.json("plan")["rows"] == []
    configure(spangate, provider)
    provider.answer = provider.answer_limit_check = lambda body: error(401)
    load(spangate, *routed(200))
    assert "401" in spangate.run("plan", "--paid", "--write", expect=3).stderr
    assert '"support"' in spangate.run("plan", "suport", expect=3).stderr


def test_a_halt_is_told_once_and_can_be_mended_without_a_config(spangate, provider):
    (path := spangate.folder / "spangate.yaml").unlink()
    listen = {f"SPANGATE_LISTEN_{name.upper()}": port for name, port in ANY_PORTS.items()}
    spangate.environment = listen | {"OPENAI_API_KEY": "a-key", "OPENAI_BASE_URL": provider.url}
    provider.models = Raw(200, json.dumps({"data": [{"id": "gpt-6-luna"}]}))
    usual, endless = answering(), completion("and so on", usage=(9, 20_000))
    provider.answer = lambda body: endless if "max_tokens" in body else usual(body)
    load(spangate, *routed(model="gpt-6.1-terra", provider="openai"))

    ran = spangate.run("plan", "--paid", "--cap", "5", expect=3)
    assert (ran.stdout + ran.stderr).count("max_tokens_field:") == ran.stderr.count("_field:") > 0
    step = spangate.json("status")["overview"]["next_step"]
    [finding] = (e for e in spangate.json("doctor")["findings"] if e["code"] == "model_halted")
    assert (step["title"], step["why"]) == ("Mend a halted model", finding["fix"])

    config, resume = re.findall("`(.*?)`", step["why"])[-2:]
    path.write_text(config)
    spangate.run(*resume.split()[1:])
    assert spangate.json("status")["overview"]["next_step"]["command"] == "spangate plan"
    assert spangate.json("plan", "--paid", "--cap", "5")["stopped"] is None

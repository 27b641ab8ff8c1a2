"""The snippets, loaded into LiteLLM's own router, which sends to the fake provider."""

import asyncio
import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

PYTHON = Path(__file__).parents[4] / ".tools" / "litellm" / "bin" / "python"
ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "LITELLM_MODE": "PRODUCTION",
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "FAKE_KEY": "the key of these tests",
    "OPENAI_API_KEY": "for another provider",
}
ROUTING = """
import json, random, sys
import litellm, yaml

litellm.telemetry = False
random.seed(1)
for mark, snippet, model, calls in json.load(sys.stdin):
    router = litellm.Router(**yaml.safe_load(snippet), num_retries=0)
    for _ in range(calls):
        messages = [{"role": "user", "content": mark}]
        router.completion(model=model, messages=messages, top_p=0.5)
"""


@pytest.mark.real
async def test_the_router_splits_rolls_back_and_reaches_every_api(passed, provider):
    assert PYTHON.exists(), "LiteLLM is missing. Run: make tools"
    found = await passed({"params": {"max_tokens": 64, "top_p": None, "min_p": 0.1}})
    runs = [("canary", found.litellm, "g", 100), ("rollback", found.litellm_rollback, "g", 30)]
    addresses = dict.fromkeys(["responses", "openrouter", "anthropic", "gemini"], provider.url)
    addresses |= dict.fromkeys(["azure", "bedrock"], provider.root)
    for api, address in addresses.items():
        own = {"api": api, "base_url": address, "api_key_env": "FAKE_KEY"}
        own |= {"region": "us-east-1"} if api == "bedrock" else {}
        model = {"provider": "own", "model": f"on-{api}", "system_prompt": "Be brief."}
        found = await passed(model, providers={"own": own}, environment=ENVIRONMENT)
        runs += [(api, found.litellm.replace("g-candidate", "new"), "new", 1)]

    start = len(provider.requests)
    done = await asyncio.to_thread(
        subprocess.run,
        [PYTHON, "-c", ROUTING],
        input=json.dumps(runs),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    sent, headers = provider.requests[start:], provider.headers[start:]
    canary, rollback, others = sent[:100], sent[100:130], sent[130:]
    assert 1 <= Counter(body["model"] for body in canary)["small-1"] <= 12
    messages = {"messages": [{"role": "user", "content": "canary"}]}
    for body in canary:
        own = {"max_tokens": 64, "min_p": 0.1} if body["model"] == "small-1" else {"top_p": 0.5}
        assert body == {"model": body["model"]} | messages | own
    assert {body["model"] for body in rollback} == {"big-1"}
    assert [body["model"] for body in others] == [f"on-{api}" for api in addresses]
    assert all(ENVIRONMENT["FAKE_KEY"] in str(each) for each in headers[130:])
    assert ENVIRONMENT["OPENAI_API_KEY"] not in "".join(map(str, headers))

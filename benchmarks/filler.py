"""Fill a SQLite store with months of use. The calls go through the curator, as real ones do."""

import asyncio
import contextlib
import itertools
import random
import socket
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from sqlalchemy import Connection, insert

from benchmarks import workload
from benchmarks.serve import KEEP_ALL
from spangate_collector.curate.curator import Curator
from spangate_collector.curate.uses.finder import UseFinder
from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY, HOUR, day_of
from spangate_core.config import Config, load_config
from spangate_core.records.calibrations import CalibrationItem
from spangate_core.records.calls import Call, Request, Usage
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.records.replays import Figures, Replay, Said
from spangate_core.records.verdicts import Key, Scores, Side
from spangate_core.store import Database, Lane, open_store, schema
from spangate_core.store.cases import cases
from spangate_core.store.cases.cases import Entry
from spangate_core.store.engine import audit, identity
from spangate_core.store.engine.sql import pack
from spangate_core.store.explore import calibrations, replays
from spangate_gate.decide.verdict import decide
from spangate_gate.explore.compare.kept_answers import graders_key, model_key
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration
from spangate_gate.grade.judge.prompt import Exhibit
from tests.support.spangate import Spangate

#: A third of the workload belongs to this task too.
TASK = workload.SERVICES[0]
_PAIRS, _REPLAYED, _LABELS, _COST = 5000, 2000, 200, 1_500_000
_CALLS_A_COMMIT, _CASES_A_CONVERSATION, _TEXTS = 1000, 4, 1000
_MODELS = "small", "medium", "large", "big"
_ANSWER = {"role": "assistant", "content": '{"queue": "billing"}'}


def label_item(number: int) -> str:
    return digest(number)[:16]


def _sections(provider: str) -> dict[str, object]:
    """There is no budget and no watch, so the daemon calls nothing."""
    gate = {"task": TASK, "reference": "big", "watch_pairs_per_run": 0}
    return {
        "curation": KEEP_ALL,
        "providers": {"fake": {"base_url": provider}},
        "models": {
            name: {"provider": "fake", "model": name, "price": {"input": n, "output": 4 * n}}
            for n, name in enumerate(_MODELS, 1)
        },
        "tasks": {"chat": {"judge": {"model": "big"}}},
        "gates": {name: gate | {"candidate": name} for name in _MODELS[:-1]},
    }


def calls_of(count: int, distinct: int, now: float) -> Iterator[Call]:
    """Of the workload's size, over 20 days. The prose is used again, since making it is slow."""
    rng, prompts = random.Random("filler"), workload.system_prompts()
    texts = [
        (workload.prose(rng, rng.randint(150, 550)), workload.prose(rng, rng.randint(400, 1400)))
        for _ in range(_TEXTS)
    ]
    for number in range(count):
        case = number % distinct
        conversation, (question, answer) = case // _CASES_A_CONVERSATION, texts[case % _TEXTS]
        messages = [
            {"role": "system", "content": prompts[conversation % len(prompts)]},
            {"role": "user", "content": f"Ticket {case}: {question}"},
        ]
        output = {"role": "assistant", "content": answer}
        yield Call(
            trace_id=rng.randbytes(16).hex(),
            span_id=rng.randbytes(8).hex(),
            started_at=now - 20 * DAY * (1 - number / count),
            duration=1,
            model="big",
            response_id=f"resp-{rng.randbytes(12).hex()}",
            request=Request(messages, params={"temperature": 0.2}),
            output=output,
            expected=output,
            finish_reason="stop",
            usage=Usage(input_tokens=600, output_tokens=len(answer) // 4),
            attributes={
                "service.name": TASK,
                "gen_ai.conversation.id": f"conv-{digest(conversation)[:16]}",
            },
        )


def _file(connection: Connection, curator: Curator, calls: list[Call]) -> None:
    # Random ids touch every page of each index.
    connection.exec_driver_sql("PRAGMA cache_size = -1000000")
    parents = {call.trace_id: {} for call in calls}
    curator.file(connection, calls, parents, calls[-1].started_at).count(connection)


def _fill_gate(connection: Connection, gate: Declaration, sealed: list[Entry], now: float) -> None:
    """It loses just the margin, and so runs to its last pair."""
    epoch, scores, rows = lifecycle.adopt(connection, gate, now), [], []
    for position, case in enumerate(sealed[:_PAIRS]):
        ours = Side(float(position % 20 != 19), cost=1, seconds=1, fingerprint=digest(position))
        scores.append(Scores(ours, Side(1.0, cost=4, seconds=1, fingerprint=digest(-position))))
        rows.append(
            {"epoch": epoch.id, "phase": "test", "position": position, "strikes": []}
            | {"conversation": case.conversation, "case_id": case.id}
            | {"trace_id": case.trace_id, "span_id": case.span_id, "provenance": "observed_output"}
            | {"drawn_at": now, "graded_at": now, "scores": asdict(scores[-1])}
            | {"body": pack(Key(_ANSWER, _ANSWER, _COST))}
        )
    connection.execute(insert(schema.pairs), rows)
    lifecycle.record(connection, gate, epoch, decide(scores, gate.rule), now)


def _fill_results(connection: Connection, config: Config, now: float) -> None:
    """What gates, a comparison, a judge and a year of spending leave behind."""

    def some(partition: Partition, limit: int) -> list[Entry]:
        return cases.page(connection, TASK, partition, "", limit)

    sealed = list(
        {case.conversation: case for case in some(Partition.DECISION, 10 * _PAIRS)}.values()
    )
    for name in config.gates:
        _fill_gate(connection, Declaration.of(config, name), sealed, now)
    rng, graders = random.Random(0), graders_key(config, TASK)
    unsealed = some(Partition.TRAIN, _REPLAYED) + some(Partition.VALIDATION, _REPLAYED)
    first = sorted(case.id for case in unsealed)[:_REPLAYED]
    for rank, model in enumerate(_MODELS, 1):
        key, given = model_key(config, TASK, model), []
        for case in first:
            figures = Figures(
                score=float(rng.random() < 0.8 + rank / 25),
                cost=rank * _COST,
                conforms=True,
                passes_unaided=True,
                agreement=False,
                calls=1,
                failure=None,
                seconds=1,
                first_token=None,
                tokens_a_second=None,
            )
            said = Said(_ANSWER)
            given.append(Replay(case=case, model=key, graders=graders, figures=figures, said=said))
        replays.save(connection, TASK, given)
    items = [
        CalibrationItem(
            id=label_item(n),
            case=case.id,
            answer="",
            exhibit=Exhibit.of(
                Request([{"role": "user", "content": workload.prose(rng, 2000)}]), [], _ANSWER, None
            ).document,
        )
        for n, case in enumerate(some(Partition.CALIBRATION, _LABELS))
    ]
    calibrations.fill(connection, calibrations.declare(connection, "chat", _LABELS, {}, now), items)
    lines = [
        {"day": day_of(now - ago * DAY), "gate": gate, "model": model, "purpose": "replay"}
        | {"calls": 100, "cost": 100 * _COST, "assumed": 0}
        for ago in range(365)
        for gate in config.gates
        for model in (gate, "big")
    ]
    connection.execute(insert(schema.spend), lines)
    opening = audit.Opening(at=now, actor="ci", action="gate", subject=TASK, reason="a test")
    connection.execute(insert(schema.audit), [asdict(opening)] * 1000)


async def curate(config: Config, store: Database, calls: Iterator[Call]) -> None:
    # So that the store knows its rules, or the first start would sort every call again.
    await Pipeline(config, store, time.time).catch_up()
    salt, first = await store.read(identity.salt), True
    while batch := list(itertools.islice(calls, _CALLS_A_COMMIT)):
        await store.commit(Lane.CURATION, _file, Curator(config, salt), batch)
        if first:  # The uses are found early, as they are in real traffic.
            await UseFinder(config, store, time.time).finish()
        first = False


async def _fill(config: Config, count: int, distinct: int) -> None:
    now = time.time()
    async with open_store(config) as store:
        await curate(config, store, calls_of(count, distinct, now - HOUR))
        await store.commit(Lane.CURATION, _fill_results, config, now)


@contextlib.contextmanager
def filled(folder: Path, calls: int, distinct: int) -> Iterator[dict[str, object]]:
    """Yield the config of a store with ``distinct`` cases. A filled folder is used as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    note = folder / "filled"
    if not note.exists() and any(each.name != "growth" for each in folder.iterdir()):
        raise SystemExit(f"{folder} holds no finished fill. Name an empty folder.")
    # The provider's address is part of a declaration, so a folder keeps its first port. Holding
    # the port makes sure that nothing else answers there.
    with socket.socket() as provider:
        provider.bind(("127.0.0.1", int(note.read_text()) if note.exists() else 0))
        port = provider.getsockname()[1]
        sections = _sections(f"http://127.0.0.1:{port}/v1")
        Spangate(folder).configure(**sections)
        if not note.exists():
            print(f"Filling a store with {calls:,} calls.", file=sys.stderr)
            asyncio.run(_fill(load_config(folder / "spangate.yaml", {}), calls, distinct))
            note.write_text(str(port))
        yield sections

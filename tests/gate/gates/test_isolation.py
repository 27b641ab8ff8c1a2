import asyncio

from spangate_gate.gates import lifecycle
from tests.support.databases import database  # noqa: F401
from tests.support.spangate import eventually


async def test_a_gate_whose_run_cannot_be_recorded_stops_no_other(world, monkeypatch, caplog):
    finish, finished = lifecycle.finish, []

    def broken(connection, declaration, *rest):
        finished.append(declaration.name)
        if declaration.name == "g":
            raise RuntimeError
        finish(connection, declaration, *rest)

    monkeypatch.setattr(lifecycle, "finish", broken)
    await world.traffic(16)  # Enough for whichever gate is the second attempt.
    other = {"task": "support", "candidate": "small", "reference": "big", "margin": 0.45}
    await world.start(gates={"g": {}, "other": other})
    running = asyncio.create_task(world.daemon.run())
    await asyncio.to_thread(
        eventually,
        lambda: running.done() or ("a run failed" in caplog.text and "other" in finished),
    )
    world.stop.set()
    await running
    assert (await world.status("other")).verdict == "meets_gate"

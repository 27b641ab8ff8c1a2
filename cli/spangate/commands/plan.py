"""``spangate plan``."""

import math
import time
from dataclasses import asdict, replace
from pathlib import Path

from spangate.access.paying import Session, blocking, session
from spangate.access.store import existing_store
from spangate.commands.bill import NO_CALLS, catch_up
from spangate.output.plan import blocks_of
from spangate.output.render import console, print_json
from spangate.output.report import as_markdown, print_blocks
from spangate_core.config import DEFAULT_FILE, Config
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.money import to_usd
from spangate_core.store.spend import ledger
from spangate_gate.explore.plan.config_file import add_to_config
from spangate_gate.explore.plan.demand import demands_of
from spangate_gate.explore.plan.planning import Planning, remember
from spangate_gate.explore.plan.rows import SavingsPlan
from spangate_gate.replay.limits import limits_of

_NO_LIMIT = "no budget is set, so say how much this may spend, as in --cap 5."


@blocking
async def run(
    path: Path | None,
    task: str | None,
    *,
    paid: bool,
    cap: float | None,
    write: bool,
    markdown: bool,
    as_json: bool,
) -> int:
    if markdown and as_json:
        raise SpangateError("give --json or --markdown, not both.")
    settings, now = Settings.load(path), time.time()
    config, has_budget = settings.config, bool(limits_of(settings.config.budget))
    if paid and cap is None and not has_budget:
        raise SpangateError(_NO_LIMIT)
    async with existing_store(config) as store:
        await catch_up(store, config)
        demands = await store.read(demands_of, config, now, task)
        spent_before = to_usd(sum((await store.read(ledger.totals)).values()))
    planning = Planning(config, demands, settings.environment, now)
    if not demands:
        _show(planning.plan(), config, {}, None, None, markdown, as_json)
        return 0
    await planning.ask_providers()
    planning.shortlist()
    if cap is not None and 0 <= cap < math.inf and not has_budget:
        # The one amount that the user has allowed. The gates get what screening leaves of it.
        planning.draft.add_budget(round(spent_before + cap, 6))

    drafted = Settings(planning.draft.config, settings.environment)
    async with session(drafted, demands[0].name, [], cap) as paying:
        for each in planning.prospects:
            tried = list(filter(each.is_worth_trying, each.candidates))
            await paying.replayer.recipients.announce(
                each.demand.name, tried and tried + each.judges
            )
        if paid or write:
            screening = planning.screen(paying.store, paying.replayer, paid=paid)
            await paying.pay(screening, lambda: planning.progress)
            await remember(paying.store, planning.plan(), now)
    gates = list(filter(None, (each.gate_to_add() for each in planning.prospects)))
    plan, added = planning.plan(), planning.draft.additions(gates)
    target = (path or DEFAULT_FILE) if write and not paying.stop.is_set() else None
    if target and added:
        add_to_config(target, added)
        names = {gate["task"]: name for name, gate in added["gates"].items()}
        plan = replace(plan, rows=[replace(r, gate=names.get(r.name, r.gate)) for r in plan.rows])
    _show(plan, drafted.config, added, target, paying if paid else None, markdown, as_json)
    return paying.finish()


def _show(
    plan: SavingsPlan,
    config: Config,
    added: dict[str, JsonObject],
    written_to: Path | None,
    paying: Session | None,
    markdown: bool,
    as_json: bool,
) -> None:
    spent = paying.spent_usd if paying else None
    if as_json:
        done = {"spent_usd": spent or 0.0, "stopped": paying and paying.stopped}
        written = {"additions": added, "written": bool(written_to and added)}
        print_json(asdict(plan) | {"paid": paying is not None} | done | written)
    elif not plan.rows:
        print(NO_CALLS)
    elif markdown:
        print(as_markdown(blocks_of(plan, config.budget, added, written_to, spent)), end="")
    else:
        print_blocks(console(), blocks_of(plan, config.budget, added, written_to, spent))

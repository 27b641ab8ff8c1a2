"""What to do when a gate's reference no longer answers, as after its retirement."""

import contextlib
from collections.abc import Iterator

from spangate_core.prices import catalogue
from spangate_gate.gates.declaration import Declaration
from spangate_gate.holds import Held
from spangate_gate.providers.faults import NO_SUCH_MODEL


@contextlib.contextmanager
def with_way_forward(declaration: Declaration) -> Iterator[None]:
    try:
        yield
    except Held as held:
        reference, told = declaration.gate.reference, str(held)
        if not (told.startswith(f'model "{reference}"') and NO_SUCH_MODEL in told):
            raise
        facts = catalogue.facts_of_model(declaration.config, reference)
        why = "If it has been retired, waiting will not help."
        if facts and facts.retires:
            why += f" Its provider announced its end for {facts.retires}."
        other = (facts and facts.successor) or "another model"
        raise Held(
            held.cause,
            f"{told} {why} Set `reference: recorded` to compare with the answers that it gave in "
            f"production, or make {other} the reference.",
        ) from None

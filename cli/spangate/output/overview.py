"""The overview in a terminal, in the words of the first page."""

from rich.console import Console
from rich.text import Text

from spangate.output.render import print_facts, table
from spangate_core.text import counted, printable
from spangate_gate.present.overview.figures import Overview
from spangate_gate.present.overview.words import FIGURES, dollars, spend_of
from spangate_gate.present.wording import net_saving

_USES_SHOWN = 15


def print_overview(out: Console, overview: Overview) -> None:
    amounts = {key: dollars(usd) for key, usd in overview.figures.items()}
    amounts["spend"] = spend_of(overview.spend_usd, overview.partly_unpriced)
    print_facts(out, ((FIGURES[key][0], amount) for key, amount in amounts.items()))
    if overview.saved_usd:
        print_facts(out, [("Saved so far", net_saving(overview.saved_usd, overview.spent_usd))])
    step = overview.next_step
    out.print(Text(f"\nNext step: {printable(step.title)}", "bold"))
    out.print(printable(step.why))
    if step.command:
        out.print(Text(f"  {printable(step.command)}", "cyan"), soft_wrap=True)
    rows = (
        [use.name, use.model, "-" if use.spend_usd is None else dollars(use.spend_usd), use.words]
        for use in overview.uses[:_USES_SHOWN]
    )
    out.line()
    out.print(table(["Use", "Model", ">A month", "State"], (map(printable, row) for row in rows)))
    if more := overview.uses[_USES_SHOWN:]:
        out.print(f"And {counted(len(more), 'smaller use')}. --json has them all.")
    out.line()

"""What `keep_media` would let Spangate test, and whether there is room for what it keeps."""

from spangate_core.config import Config
from spangate_core.records.calls import Reason
from spangate_core.records.money import format_usd
from spangate_core.store import Connection
from spangate_core.store.cases import media
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.reports.survey import Survey
from spangate_gate.explore.bill.statement import statement_of
from spangate_gate.notices import Code, Notice, Severity, as_yaml

_NEARLY_FULL = 0.95


def check_media(connection: Connection, config: Config, survey: Survey, now: float) -> list[Notice]:
    found = []
    if media.size(connection) >= _NEARLY_FULL * config.limits.media_size:
        seen = "Kept images and PDFs have filled their room. Calls with new ones are not tested."
        fix = "Raise limits.media_size if the disk allows, or shorten curation.retention."
        found.append(Notice(Code.MEDIA, Severity.WARNING, seen, fix))
    closed = [
        task
        for task in survey.calls
        if Reason.MEDIA in survey.of_task(Tally.NOT_REPLAYABLE, task)
        and not config.exact_task(task).keep_media
    ]
    if not closed:
        return found
    bill = statement_of(connection, config, now)
    for task in closed:
        parts = (row.not_replayable.get(Reason.MEDIA) for row in bill.rows if row.task == task)
        usd = sum(part.monthly_usd or 0 for part in parts if part)
        share = usd / bill.monthly_usd if usd else None
        cost = f" cost {format_usd(usd)} a month, {share:.0%} of the bill, and" if share else ""
        found.append(
            Notice(
                Code.MEDIA,
                Severity.WARNING,
                f"Calls with inline images or PDFs{cost} can be tested only if those are kept.",
                "They cannot be redacted, so keep them only if they may be stored, sent to the "
                "models under test and shown to reviewers. New calls, and files that you import "
                "again, then become cases:",
                as_yaml({"tasks": {task: {"keep_media": True}}}),
                task,
                facts={"monthly_usd": usd or None, "share_of_bill": share},
            )
        )
    return found

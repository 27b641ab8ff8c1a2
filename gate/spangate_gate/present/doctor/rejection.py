"""A config file that a running Spangate has not taken up."""

from spangate_gate.notices import Code, Notice, Severity


def rejected_config(why: str) -> Notice:
    return Notice(
        Code.CONFIG_REJECTED,
        Severity.BLOCKER,
        f"The config file was rejected: {why}",
        "Mend the file and save it. Until then a running Spangate keeps the settings that it had.",
    )

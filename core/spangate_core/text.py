"""Text made fit for one line of a terminal, a page or the audit log."""


def one_line(text: str, length: int) -> str:
    """Return the start of ``text``, without the characters that a terminal would act on."""
    shown = printable(" ".join(text[: 4 * length].split()))
    return shown if len(shown) <= length else shown[: length - 1] + "…"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"

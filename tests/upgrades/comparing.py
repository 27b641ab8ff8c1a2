"""What was recorded must still be printed. More may be."""

import math


def losses(recorded, printed, path=""):
    """Yield the places where `printed` lacks or contradicts `recorded`."""
    if isinstance(recorded, dict) and isinstance(printed, dict):
        for key, value in recorded.items():
            if key in printed:
                yield from losses(value, printed[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(recorded, list) and isinstance(printed, list):
        if len(recorded) != len(printed):
            yield f"{path} had {len(recorded)} items, and has {len(printed)}"
        else:
            for index, pair in enumerate(zip(recorded, printed, strict=True)):
                yield from losses(*pair, f"{path}/{index}")
    elif recorded != printed and not _close(recorded, printed):
        yield f"{path} was {recorded!r}, and is {printed!r}"


def _close(one, other):
    """Sums and logarithms differ in their last digits between machines."""
    both = isinstance(one, float) and isinstance(other, float)
    return both and math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-9)


def losses_in_reports(old, product):
    return [
        loss
        for arguments, recorded in old.record["reports"]
        for loss in losses(recorded, product.json(*arguments), " ".join(arguments) + ": ")
    ]

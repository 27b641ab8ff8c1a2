"""Fuzz targets: each file here is one, and ``make fuzz TARGET=name`` runs it.

A target has ``seeds()``, which gives inputs as bytes, and ``check(data)``, which raises on a fault.
It may have ``mutate(data, rng)``, which returns a changed input, or ``None`` to have bytes flipped.
"""

from pathlib import Path

TARGETS = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))

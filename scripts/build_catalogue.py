"""Extract the model catalogue from LiteLLM's published package. Run it before each release:

    pip download --no-deps --only-binary :all: --dest /tmp/litellm litellm
    python scripts/build_catalogue.py /tmp/litellm/litellm-*.whl

The wheel is only read as an archive: importing LiteLLM would download the table again.
"""

import csv
import json
import sys
import zipfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from spangate_core.prices.catalogue import HOSTS, REGION, Feature

FOLDER = Path(__file__).parents[1] / "core" / "spangate_core" / "prices"
TABLE = "litellm/model_prices_and_context_window_backup.json"
_FLAGS = {
    Feature.TOOLS: "supports_function_calling",
    Feature.SCHEMAS: "supports_response_schema",
    Feature.IMAGES: "supports_vision",
    Feature.REASONING: "supports_reasoning",
}


def rows_of(table: dict[str, Any]) -> Iterator[list[Any]]:
    found: dict[tuple[str, str], list[Any]] = {}
    # The shortest name of a model is the one without a region or a route.
    for name in sorted(table, key=lambda name: (len(name), name)):
        entry = table[name]
        seller = entry.get("litellm_provider", "")
        host = next((host for host in HOSTS if seller.startswith(host)), None)
        if host and entry.get("mode") in ("chat", "responses"):
            retires, successor = entry.get("deprecation_date"), entry.get("successor_model")
            facts = [
                retires and date.fromisoformat(retires),
                successor and _id(successor, host),
                *(entry.get(f"max_{side}_tokens") for side in ("input", "output")),
                " ".join(feature for feature, flag in _FLAGS.items() if entry.get(flag)),
            ]
            found.setdefault((host, _id(name, host)), facts)
    return ([*key, *facts] for key, facts in sorted(found.items()))


def _id(name: str, host: str) -> str:
    """Drop LiteLLM's own prefixes. Groq's ids have the maker's in them."""
    return name.removeprefix("groq/") if host == "groq" else REGION.sub("", name.split("/")[-1])


def main(wheel: Path, folder: Path = FOLDER) -> None:
    with zipfile.ZipFile(wheel) as archive:
        table = json.loads(archive.read(TABLE))
        licence = next(name for name in archive.namelist() if name.endswith("licenses/LICENSE"))
        terms = archive.read(licence).decode()
    with (folder / "catalogue.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["host", "model", "retires", "successor", "context", "output", "features"])
        writer.writerows(rows_of(table))
    source = f"catalogue.csv is extracted from {TABLE}\nof LiteLLM {wheel.name.split('-')[1]}."
    (folder / "catalogue.LICENSE").write_text(f"{source}\n\n{terms[terms.index('MIT License') :]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Tiny runs, so that `make bench` follows the product. They check counts, never times."""

import sys

import pytest

from benchmarks import serve, sidecar
from benchmarks.filler import filled
from benchmarks.load import Load

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def test_the_sidecars_measure_finds_every_span_at_the_sink(tmp_path):
    figures = sidecar.measure(tmp_path, Load.of(40, 8, seed=1))

    assert figures.arrived == 40 + 2 * 8
    assert figures.megabytes > 10


def test_the_measure_of_serve_finds_every_span_as_a_new_case_of_a_filled_store(tmp_path):
    with filled(tmp_path, calls=200, distinct=100) as sections:
        figures = serve.measure(tmp_path, 40, 8, idle=1, sections=sections)

    assert figures.arrived == 40 + 2 * 8
    assert figures.disk >= figures.disk_in_use > 0

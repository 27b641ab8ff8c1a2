"""Each fuzz target runs on its seeds and on a few mutations, so that none rots between runs."""

import importlib
import random

import pytest

from fuzz import TARGETS

# Each input of this target makes a new store, and `dialects` has the same seeds.
FEW = {"curation": 2}


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_on_its_seeds(name):
    target, rng = importlib.import_module(f"fuzz.{name}"), random.Random(0)
    seeds = list(target.seeds())[-FEW.get(name, 0) :]
    assert seeds
    for seed in seeds:
        target.check(seed)
        if hasattr(target, "mutate"):
            target.check(target.mutate(seed, rng) or seed)

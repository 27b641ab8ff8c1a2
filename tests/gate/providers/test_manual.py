"""docs/providers.md stays true."""

import re
from pathlib import Path

import pytest
import yaml

from spangate_core.config import Config, models
from spangate_core.prices import Prices
from tests.support.clock import START

PAGE = (Path(__file__).parents[3] / "docs" / "providers.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_each_example_loads_and_has_its_prices(number):
    config = Config.model_validate(yaml.safe_load(EXAMPLES[number]))
    assert all(Prices(config).of_model(name, START) for name in config.models)


def test_every_guarded_parameter_is_listed():
    names = *models._WHY_REFUSED, *models._RATED
    assert [name for name in names if f"`{name}`" not in PAGE] == []

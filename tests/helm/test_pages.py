"""The way to the pages in a cluster."""

import pytest

from tests.helm.shapes import POSTGRESQL
from tests.support.kubernetes import selects

pytestmark = pytest.mark.real


def test_the_pages_service_reaches_only_daemons_and_stays_inside(client):
    values = {"pagesService": {"enabled": True}, "service": {"type": "LoadBalancer"}}
    objects = client.render(POSTGRESQL | values)
    spec = objects["Service", "spangate-pages"]["spec"]
    reached = [pod for pod in objects.pods() if selects(spec["selector"], pod)]
    assert [pod["spec"]["containers"][0]["args"] for pod in reached] == [["daemon"]]
    assert "type" not in spec

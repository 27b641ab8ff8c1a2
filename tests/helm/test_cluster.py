"""The chart against a real control plane, under `restricted`. Any warning fails a test."""

import contextlib
import os
from pathlib import Path

import pytest
import yaml

from tests.guides import shop
from tests.guides.reader import GUIDES, Reader
from tests.helm.shapes import EVERY_OPTION, EXTERNAL_HUB, MONITORED, POSTGRESQL
from tests.support.kubernetes import (
    CHART,
    EXAMPLE,
    PROGRAMS,
    Client,
    Kubelet,
    control_plane,
    decoded,
)
from tests.support.spangate import Spangate, eventually

pytestmark = pytest.mark.real

KEY, TOKENS = ("Secret", "spangate-redaction-key"), ("Secret", "spangate-tokens")
CLAIM = "PersistentVolumeClaim", "spangate"
HUB_KINDS = "secrets,pvc,statefulsets,deployments,services,hpa,pdb,networkpolicies"


def definition(kind, fields):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


@pytest.fixture(scope="module")
def administrator(tmp_path_factory):
    kinds = yaml.safe_load((Path(__file__).parent / "crds.yaml").read_text())
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as client:
        client.apply([definition(kind, fields) for kind, fields in kinds.items()])
        client.kubectl("wait", "--for=condition=Established", "--timeout=100s", "crd", "--all")
        yield client


@pytest.fixture
def cluster(administrator):
    return administrator.restricted_namespace()


def commands(cluster):
    """What the Spangate container of each admitted pod runs."""
    specs = [pod["spec"] for pod in cluster.get("pods").values()]
    return sorted(spec.get("initContainers", spec["containers"])[0]["args"][0] for spec in specs)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param({}, ["serve"], id="default"),
        pytest.param(EVERY_OPTION, ["serve"], id="every option"),
        # The second collector is the autoscaler's to add, and none runs here.
        pytest.param(POSTGRESQL | MONITORED, ["collector", "daemon", "daemon"], id="postgresql"),
        pytest.param(
            POSTGRESQL | EVERY_OPTION,
            ["collector"] * 3 + ["daemon"] * 2,
            id="postgresql with every option",
        ),
    ],
)
def test_each_shape_is_accepted_and_its_pods_are_admitted(cluster, values, expected):
    cluster.apply(cluster.render(values).values(), "--dry-run=server")
    cluster.helm("install", "spangate", CHART, values=values)
    eventually(lambda: commands(cluster) == expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param(EVERY_OPTION, ["collector", "serve"], id="own hub"),
        pytest.param(EXTERNAL_HUB, ["collector"], id="external hub"),
    ],
)
def test_a_parent_chart_with_the_sidecar_is_admitted(cluster, parent, values, expected):
    cluster.helm("install", "shop", parent, values={"spangate": values})
    eventually(lambda: commands(cluster) == expected)


def test_the_plain_example_is_admitted(cluster):
    cluster.kubectl("apply", "--filename", EXAMPLE)
    eventually(lambda: commands(cluster) == ["collector"])


def test_these_tests_notice_a_pod_that_is_not_restricted(cluster):
    values = {"securityContext": {"allowPrivilegeEscalation": True}}
    with pytest.raises(AssertionError, match="violate PodSecurity"):
        cluster.helm("install", "spangate", CHART, values=values)


@pytest.mark.parametrize("values", [{}, POSTGRESQL], ids=["single", "postgresql"])
def test_the_longest_release_name_still_gives_pods(cluster, values):
    cluster.helm("install", "r" * 53, CHART, values=values)
    eventually(lambda: len(commands(cluster)) == (3 if values else 1))


def test_secrets_survive_upgrades_and_data_and_key_survive_an_uninstall(cluster):
    cluster.helm("install", "spangate", CHART)
    first = cluster.get("secrets,pvc")
    generated = [*decoded(first[KEY]).values(), *decoded(first[TOKENS]).values()]
    assert len(set(generated)) == 5
    assert {len(value) for value in generated} == {48}

    for values in {"config": {"budget": {"daily_usd": 1}}}, POSTGRESQL:
        cluster.helm("upgrade", "spangate", CHART, values=values)
        now = cluster.get("secrets")
        assert (now[KEY]["data"], now[TOKENS]["data"]) == (
            first[KEY]["data"],
            first[TOKENS]["data"],
        )

    cluster.helm("uninstall", "spangate")
    left = cluster.get(HUB_KINDS)
    assert set(left) == {KEY, CLAIM}
    assert "deletionTimestamp" not in left[CLAIM]["metadata"]

    cluster.helm("install", "spangate", CHART)
    again = cluster.get("secrets,pvc")
    assert again[KEY]["data"] == first[KEY]["data"]
    assert again[CLAIM]["metadata"]["uid"] == first[CLAIM]["metadata"]["uid"]


def test_a_deleted_token_secret_is_generated_anew_by_an_upgrade(cluster):
    cluster.helm("install", "spangate", CHART)
    old = decoded(cluster.get("secrets")[TOKENS])
    cluster.kubectl("delete", *TOKENS)
    cluster.helm("upgrade", "spangate", CHART)
    new = decoded(cluster.get("secrets")[TOKENS])
    assert new.keys() == old.keys()
    assert not set(new.values()) & set(old.values())


def test_a_second_render_without_lookup_cannot_replace_the_key(cluster):
    cluster.apply([cluster.render()[KEY]])
    assert "immutable" in cluster.apply([cluster.render()[KEY]], fails=True)


def test_an_upgrade_replaces_a_single_pod_that_never_started(cluster):
    def images():
        return [pod["spec"]["containers"][0]["image"] for pod in cluster.get("pods").values()]

    cluster.helm("install", "spangate", CHART)
    eventually(images)
    cluster.helm("upgrade", "spangate", CHART, values={"image": {"repository": "ours", "tag": "1"}})
    eventually(lambda: images() == ["ours:1"])


def test_the_notes_give_the_endpoint_and_name_a_missing_provider_key(cluster):
    providers = {"a": {"api_key_env": "A_KEY"}, "b": {"api_key_env": "B_KEY"}, "local": {}}
    keys = {"A_KEY": {"secret": "a", "key": "key"}}
    values = {"config": {"providers": providers}, "providerKeys": keys}
    notes = cluster.helm("install", "spangate", CHART, values=values)
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT=http://spangate.{cluster.namespace}.svc:4317\n" in notes
    assert "exec statefulset/spangate -- spangate status" in notes
    assert notes.count("has no key") == notes.count("Set providerKeys.B_KEY.") == 1


def test_the_guide_leads_from_an_empty_cluster_to_a_pass(administrator, provider, tmp_path):
    spangate, cluster = Spangate(tmp_path / "work"), Client(administrator.folder, "spangate")
    guide = Reader(GUIDES / "run-on-kubernetes.md", spangate, provider)
    (spangate.folder / "helm").symlink_to(CHART.parent)
    spangate.environment |= {
        "PATH": os.pathsep.join([str(PROGRAMS), spangate.environment["PATH"]]),
        "HOME": str(cluster.folder),
        "KUBECONFIG": str(cluster.folder / "kubeconfig"),
    }
    shop.Models(provider)
    shop.write_traffic(tmp_path / "traces.jsonl", route=500)
    inside = "kubectl -n spangate exec statefulset/spangate -- spangate"

    guide.follow(until=inside)
    eventually(lambda: commands(cluster) == ["serve"])
    kinds = f"{HUB_KINDS},configmaps"
    with contextlib.closing(Kubelet(tmp_path, cluster.get(kinds), "spangate")) as kubelet:
        pod = kubelet.start("StatefulSet", "spangate")
        guide.stand_ins[inside] = pod.execute
        pod.execute("import", tmp_path / "traces.jsonl")
        guide.follow(until=f"{inside} status")
        kubelet.objects = cluster.get(kinds)
        pod.sync_volumes()
        eventually(lambda: pod.server.metrics()("spangate_gate_verdict", verdict="meets_gate"))
        guide.follow()

"""What the chart renders, with no cluster."""

import json
import tomllib

import pytest
import yaml

from spangate_core.config import Config
from tests.helm.shapes import (
    EVERY_OPTION,
    EXISTING,
    EXTERNAL_HUB,
    MONITORED,
    POSTGRESQL,
    PROVIDER_KEY,
    TLS,
)
from tests.support.example import ROOT
from tests.support.kubernetes import CHART, EXAMPLE, pod_of, selects

pytestmark = pytest.mark.real

both_shapes = pytest.mark.parametrize("shape", [{}, POSTGRESQL], ids=["single", "postgresql"])


def secret_variables(container):
    assert "envFrom" not in container
    return {variable["name"] for variable in container["env"] if "valueFrom" in variable}


def config_of(config_map):
    return yaml.safe_load(config_map["data"]["spangate.yaml"])


def shipped(name):
    return (CHART / "files" / name).read_text()


def test_it_lints_and_has_the_version_of_the_package(client):
    client.helm("lint", "--strict", CHART)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert client.render().pods()[0]["spec"]["containers"][0]["image"] == f"spangate:{version}"


def test_the_default_is_one_pod_on_a_volume(client):
    objects = client.render()
    assert set(objects) == {
        ("StatefulSet", "spangate"),
        ("PersistentVolumeClaim", "spangate"),
        ("ConfigMap", "spangate"),
        ("ServiceAccount", "spangate"),
        ("Secret", "spangate-redaction-key"),
        ("Secret", "spangate-tokens"),
        ("Service", "spangate"),
        ("Service", "spangate-api"),
        ("Service", "spangate-metrics"),
    }
    assert objects["StatefulSet", "spangate"]["spec"]["replicas"] == 1


def test_an_azure_identity_goes_only_to_pods_that_call_models(client):
    annotations = {"azure.workload.identity/client-id": "made-up"}
    objects = client.render(POSTGRESQL | {"serviceAccount": {"annotations": annotations}})
    assert objects["ServiceAccount", "spangate"]["metadata"]["annotations"] == annotations
    labels = [pod["metadata"]["labels"] for pod in objects.pods()]
    used = {
        each["app.kubernetes.io/component"]: each.get("azure.workload.identity/use")
        for each in labels
    }
    assert used == {"collector": None, "daemon": "true"}


def test_an_existing_claim_is_used_and_none_is_made(client):
    objects = client.render({"persistence": {"existingClaim": "mine"}})
    assert not objects.of_kind("PersistentVolumeClaim")
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "mine"}}
    assert volume in objects.pods()[0]["spec"]["volumes"]


def test_postgresql_gives_collectors_and_daemons_that_scale_apart(client):
    objects = client.render(POSTGRESQL | {"daemon": {"replicas": 3}})
    assert not objects.of_kind("StatefulSet", "PersistentVolumeClaim")
    assert objects["Deployment", "spangate-daemon"]["spec"]["replicas"] == 3
    # Or each upgrade would undo the autoscaler's choice.
    assert "replicas" not in objects["Deployment", "spangate-collector"]["spec"]
    (autoscaler,) = objects.of_kind("HorizontalPodAutoscaler")
    assert autoscaler["spec"]["scaleTargetRef"]["name"] == "spangate-collector"
    for name in "spangate-collector", "spangate-daemon":
        selector = objects["PodDisruptionBudget", name]["spec"]["selector"]
        covered = [pod for pod in objects.pods() if selects(selector, pod)]
        assert covered == [pod_of(objects["Deployment", name])]


@both_shapes
def test_with_existing_secrets_two_renders_are_identical(client, shape):
    values = shape | EXISTING | MONITORED
    assert len({client.helm("template", "a", CHART, values=values) for _ in range(2)}) == 1
    assert not client.render(values).of_kind("Secret")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"postgres": {"existingSecret": "database"}}, "postgres"),
        ({"collector": {"autoscaling": {"maxReplica": 9}}}, "maxReplica"),
        ({"daemon": {"resources": {"limit": {}}}}, "limit"),
        ({"image": {"repository": "registry:5000/spangate:0.1.0"}}, "image.tag"),
        ({"collector": {"autoscaling": {"minReplicas": 8}}}, "Raise maxReplicas"),
        ({"config": {"shutdown_timeout": "60s"}}, "Raise terminationGracePeriodSeconds"),
        ({"serve": {"replicas": 2}}, "replicas"),
        ({"config": {"gate": {}}}, "gate"),
        ({"config": {"store": "postgresql://database/spangate"}}, "store"),
        ({"providerKeys": {"OPENAI_API_KEY": "the key itself"}}, "OPENAI_API_KEY"),
        ({"serviceMonitor": {"enabled": "false"}}, "enabled"),
        ({"sidecar": {"externalHub": "hub:4317"}}, "externalHub"),
        ({"sidecar": EXTERNAL_HUB["sidecar"]}, "Set redactionKey.existingSecret"),
    ],
)
def test_a_bad_value_is_refused_by_name(client, values, named):
    assert named in client.helm("template", "a", CHART, values=values, fails=True)


def test_the_schema_knows_every_section_of_the_config():
    schema = json.loads((CHART / "values.schema.json").read_text())
    withheld = {"listen", "tls", "store", "data_dir", "insecure"}
    assert set(schema["properties"]["config"]["properties"]) == set(Config.model_fields) - withheld


def test_the_config_arrives_as_written(client):
    config = {
        "curation": {"max_cases_per_task": 20_000_000},
        "redaction": {"rules": [{"name": "order", "pattern": r"{{ORD-\d{8}}}"}]},
        "tasks": {"no": {"match": {"service.version": "1.10"}}},
    }
    assert repr(config_of(client.render({"config": config})["ConfigMap", "spangate"])) == repr(
        config
    )


@both_shapes
def test_only_a_setting_that_cannot_be_reloaded_rolls_the_pods(client, shape):
    before = client.render(shape).pods()
    reloaded = {"budget": {"daily_usd": 1}, "limits": {"spool_size": "2GiB"}}
    assert client.render(shape | {"config": reloaded}).pods() == before
    assert "subPath" not in str(before)
    after = client.render(shape | {"config": {"limits": {"request_size": "8MiB"}}}).pods()
    assert not any(pod in before for pod in after)


def test_each_container_gets_only_the_secrets_that_it_needs(client, parent):
    objects = client.render({"spangate": POSTGRESQL | PROVIDER_KEY | TLS}, parent)
    collector, daemon, shop = (
        pod_of(objects["Deployment", name])["spec"]
        for name in ("spangate-collector", "spangate-daemon", "shop")
    )
    hub = {"SPANGATE_REDACTION_KEY", "SPANGATE_STORE"}
    api = {"SPANGATE_READ_TOKEN", "SPANGATE_LABEL_TOKEN", "SPANGATE_ADMIN_TOKEN"}
    assert secret_variables(collector["containers"][0]) == hub | {"SPANGATE_INGEST_TOKEN"}
    assert secret_variables(daemon["containers"][0]) == hub | api | {"OPENAI_API_KEY"}
    sidecar = {"SPANGATE_REDACTION_KEY", "SPANGATE_TOKEN"}
    assert secret_variables(shop["initContainers"][0]) == sidecar
    mounted = [volume["secret"]["items"] for volume in shop["volumes"] if "secret" in volume]
    assert mounted == [[{"key": "ca.crt", "path": "ca.crt"}]]


def test_the_scheduling_values_reach_every_pod(client):
    for pod in client.render(POSTGRESQL | EVERY_OPTION).pods():
        for key in "imagePullSecrets", "nodeSelector", "affinity", "topologySpreadConstraints":
            assert pod["spec"][key] == EVERY_OPTION[key]
        assert pod["metadata"]["labels"]["team"] == pod["metadata"]["annotations"]["team"] == "ml"
        assert pod["spec"]["containers"][0]["image"] == "team/spangate@sha256:" + "0" * 64


@both_shapes
def test_each_pod_is_scraped_once(client, shape):
    objects = client.render(shape | {"serviceMonitor": {"enabled": True, "labels": {"a": "b"}}})
    monitor = objects["ServiceMonitor", "spangate"]
    assert monitor["metadata"]["labels"]["a"] == "b"
    scraped = [
        pod
        for service in objects.of_kind("Service")
        if selects(monitor["spec"]["selector"], service)
        for endpoint in monitor["spec"]["endpoints"]
        for port in service["spec"]["ports"]
        if port["name"] == endpoint["port"]
        for pod in objects.pods()
        if selects(service["spec"]["selector"], pod)
    ]
    assert scraped == objects.pods()


def test_the_network_policy_admits_nobody_for_an_empty_list(client):
    def policy(**settings):
        objects = client.render(POSTGRESQL | {"networkPolicy": {"enabled": True} | settings})
        spec = objects["NetworkPolicy", "spangate"]["spec"]
        assert all(selects(spec["podSelector"], pod) for pod in objects.pods())
        return spec

    anywhere = [{"namespaceSelector": {}}]
    some = policy(otlpFrom=anywhere, apiFrom=[])
    assert some["policyTypes"] == ["Ingress"]
    assert some["ingress"] == [
        {"ports": [{"port": 4317}, {"port": 4318}], "from": anywhere},
        {"ports": [{"port": 4320}], "from": [{"podSelector": {}}]},
    ]
    closed = policy(otlpFrom=[], apiFrom=[], metricsFrom=[], egress=[{"ports": [{"port": 443}]}])
    assert closed["policyTypes"] == ["Ingress", "Egress"]
    assert "ingress" not in closed
    assert [rule["ports"][0]["port"] for rule in closed["egress"]] == [53, 443]


def test_the_dashboard_and_the_alerts_are_shipped_unchanged(client):
    objects = client.render(MONITORED)
    dashboard, alerts = (objects["ConfigMap", f"spangate-{n}"] for n in ("dashboard", "alerts"))
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(dashboard["data"]["spangate.json"]) == json.loads(shipped("dashboard.json"))
    assert alerts["metadata"]["labels"]["grafana_alert"] == "1"
    assert config_of(alerts) == yaml.safe_load(shipped("grafana-alerts.yaml"))
    rules = objects["PrometheusRule", "spangate"]["spec"]
    assert rules == yaml.safe_load(shipped("prometheus-rules.yaml"))


def test_the_data_source_and_the_runbook_links_can_be_set(client):
    grafana = MONITORED["grafana"] | {"datasourceUid": "123", "namespace": "monitoring"}
    values = MONITORED | {"grafana": grafana, "runbookBaseUrl": "https://git.example/main/"}
    objects = client.render(values)
    alerts = objects["ConfigMap", "spangate-alerts"]
    assert alerts["metadata"]["namespace"] == "monitoring"
    managed, native = (
        [rule for group in rules["groups"] for rule in group["rules"]]
        for rules in (config_of(alerts), objects["PrometheusRule", "spangate"]["spec"])
    )
    assert {q["datasourceUid"] for rule in managed for q in rule["data"]} == {"123", "__expr__"}
    links = {rule["annotations"]["runbook_url"].partition("#")[0] for rule in managed + native}
    assert links == {"https://git.example/main/docs/runbook.md"}


def test_with_an_external_hub_only_the_sidecars_config_is_added(client, parent):
    redaction = {"rules": [{"name": "order", "pattern": "ORD-[0-9]+"}]}
    config = {"redaction": redaction, "budget": {"daily_usd": 1}}
    objects = client.render({"spangate": EXTERNAL_HUB | {"config": config}}, parent, "shop")
    assert set(objects) == {("Deployment", "shop"), ("ConfigMap", "shop-spangate-sidecar")}
    expected = {"redaction": redaction, "limits": {"spool_size": "1024MiB"}}
    assert config_of(objects["ConfigMap", "shop-spangate-sidecar"]) == expected


def test_the_plain_example_is_the_template_without_a_config(client, parent):
    named = {"existingSecret": "spangate-sidecar"}
    values = EXTERNAL_HUB | {"redactionKey": named, "tokens": named}
    (rendered,) = client.render({"spangate": values}, parent).pods()
    (sidecar,) = rendered["spec"]["initContainers"]
    del sidecar["imagePullPolicy"]
    for key in "env", "volumeMounts":
        sidecar[key] = [item for item in sidecar[key] if "/config" not in str(item)]
    example = pod_of(yaml.safe_load(EXAMPLE.read_text()))["spec"]
    assert example["initContainers"] == [sidecar]
    assert example["volumes"] == rendered["spec"]["volumes"][:1]

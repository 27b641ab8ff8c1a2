"""Helm, a real Kubernetes control plane on loopback, and a stand-in for the kubelet."""

import base64
import contextlib
import json
import os
import secrets
import signal
import subprocess
from urllib.parse import urlsplit

import httpx
import trustme
import yaml

from spangate_core.config.network import Listen
from tests.support.example import ROOT
from tests.support.programs import free_port, run_program
from tests.support.spangate import COMMAND, PATIENCE, Metrics, Server

CHART = ROOT / "helm" / "spangate"
EXAMPLE = ROOT / "deploy" / "kubernetes" / "sidecar.yaml"
PROGRAMS = ROOT / ".tools" / "kubernetes" / "bin"


def _program(name):
    path = PROGRAMS / name
    assert path.exists(), f"{path} is missing. Run: scripts/fetch-tools"
    return path


def pod_of(workload):
    return workload["spec"]["template"]


def selects(selector, labelled):
    return selector.get("matchLabels", selector).items() <= labelled["metadata"]["labels"].items()


def decoded(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def secret(name, data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": encoded}


class Objects(dict):
    """Manifests by (kind, name)."""

    def __init__(self, manifests):
        manifests = list(filter(None, manifests))
        super().__init__({(m["kind"], m["metadata"]["name"]): m for m in manifests})
        assert len(self) == len(manifests), "two objects have one name"

    def of_kind(self, *kinds):
        return [manifest for (kind, _), manifest in self.items() if kind in kinds]

    def pods(self):
        return [pod_of(workload) for workload in self.of_kind("StatefulSet", "Deployment")]


class Client:
    """helm and kubectl, which see no config or cluster but the one in `folder`."""

    def __init__(self, folder, namespace="tools"):
        self.folder = folder
        self.namespace = namespace

    def _run(self, program, arguments, given, fails):
        done = subprocess.run(
            [_program(program), "--namespace", self.namespace, *arguments],
            env={"HOME": self.folder, "KUBECONFIG": self.folder / "kubeconfig"},
            input=given,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert bool(done.returncode) == fails, done.stderr
        if fails:
            return done.stderr
        # Helm only prints the server's warnings, such as those of Pod Security, and exits 0.
        assert not done.stderr, done.stderr
        return done.stdout

    def helm(self, *arguments, values=None, fails=False):
        more = () if values is None else ("--values", "-")
        return self._run("helm", [*arguments, *more], yaml.safe_dump(values), fails)

    def render(self, values=None, chart=CHART, release="spangate"):
        return Objects(yaml.safe_load_all(self.helm("template", release, chart, values=values)))

    def kubectl(self, *arguments, given=None, fails=False):
        return self._run("kubectl", ["--warnings-as-errors", *arguments], given, fails)

    def apply(self, manifests, *options, fails=False):
        text = yaml.safe_dump_all(manifests)
        return self.kubectl("apply", *options, "--filename=-", given=text, fails=fails)

    def get(self, kinds):
        return Objects(json.loads(self.kubectl("get", kinds, "--output=json"))["items"])

    def restricted_namespace(self):
        client = Client(self.folder, f"test-{secrets.token_hex(4)}")
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        metadata = {"name": client.namespace, "labels": labels}
        client.apply([{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}])
        return client


@contextlib.contextmanager
def control_plane(folder):
    """Yield a client of etcd, kube-apiserver and the controllers that create pods.

    There is no node, so pods are admitted and then stay pending.
    """
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex(16)
    url, key, certificates = f"https://127.0.0.1:{port}", folder / "key", folder / "certificates"
    trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(key)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    cluster = {"server": url, "certificate-authority": str(certificates / "apiserver.crt")}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))

    def answers(address):
        try:
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.get(address, headers=headers, verify=False, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def running(name, is_ready, **flags):
        options = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        # Nothing of theirs is worth a graceful stop, which takes the API server many seconds.
        command, log = [_program(name), *options], folder / f"{name}.log"
        return run_program(command, log, is_ready, stop=signal.SIGKILL, env={})

    with (
        running(
            "etcd",
            lambda: answers(f"{store}/health"),
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        ),
        running(
            "kube-apiserver",
            lambda: answers(f"{url}/readyz"),
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            cert_dir=certificates,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_account_issuer=url,
            service_cluster_ip_range="10.96.0.0/24",
        ),
        running(
            "kube-controller-manager",
            lambda: True,
            kubeconfig=folder / "kubeconfig",
            controllers="statefulset,deployment,replicaset,serviceaccount",
            leader_elect="false",
            bind_address="127.0.0.1",
            secure_port=0,
        ),
    ):
        yield Client(folder)


class Kubelet:
    """Runs a pod's Spangate container as a process, with its arguments, variables and volumes.

    It changes only mount paths, Service addresses and listeners, which all move to loopback.
    """

    def __init__(self, folder, objects, namespace):
        self.objects = objects
        self._folder = folder
        self._namespace = namespace
        self._containers = []

    def close(self):
        for container in self._containers:
            container.close()

    def start(self, kind, name):
        pod = pod_of(self.objects[kind, name])
        container = Container(self, pod, self._folder / f"{name}-{len(self._containers)}")
        self._containers.append(container)
        container.start()
        return container

    def resolve(self, url):
        """Follow a Service's URL through its selector and target port to a running container."""
        parts = urlsplit(url)
        name = parts.hostname.removesuffix(f".{self._namespace}.svc")
        service = self.objects["Service", name]["spec"]
        (target,) = (p["targetPort"] for p in service["ports"] if p["port"] == parts.port)
        behind = (c for c in self._containers if selects(service["selector"], c.pod))
        container = next(c for c in behind if c.process.poll() is None)
        return parts._replace(netloc=container.address(target)).geturl()

    def volume(self, volume, own):
        """Return the folder of a volume. Only a claim's is shared between pods."""
        if claim := volume.get("persistentVolumeClaim"):
            assert ("PersistentVolumeClaim", claim["claimName"]) in self.objects
            return self._folder / claim["claimName"]
        return own / volume["name"]

    def files(self, volume):
        if source := volume.get("configMap"):
            data = self.objects["ConfigMap", source["name"]]["data"]
        elif source := volume.get("secret"):
            data = decoded(self.objects["Secret", source["secretName"]])
        else:
            return None
        return {item["path"]: data[item["key"]] for item in source.get("items", [])} or data

    def variables(self, container):
        for variable in container["env"]:
            if "value" in variable:
                yield variable["name"], variable["value"]
                continue
            source = variable["valueFrom"]["secretKeyRef"]
            data = decoded(self.objects["Secret", source["name"]])
            if source["key"] in data or not source.get("optional"):
                yield variable["name"], data[source["key"]]


class Container:
    def __init__(self, kubelet, pod, folder):
        self.pod = pod
        self.process = None
        everything = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
        (self._spec,) = (c for c in everything if c["name"] == "spangate")
        self._kubelet = kubelet
        self._folder = folder
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        self._volumes = {m["mountPath"]: volumes[m["name"]] for m in self._spec["volumeMounts"]}
        self._mounts = {path: kubelet.volume(v, folder) for path, v in self._volumes.items()}
        self.environment = {k: self._remap(v) for k, v in kubelet.variables(self._spec)}
        #: What each listener would bind in a cluster.
        self.listeners = {}
        for name, default in Listen():
            variable = f"SPANGATE_LISTEN_{name.upper()}"
            self.listeners[name] = self.environment.get(variable, str(default))
            self.environment[variable] = "127.0.0.1:0"

    def _remap(self, text):
        for path, folder in self._mounts.items():
            text = text.replace(path, str(folder))
        return text

    def sync_volumes(self):
        """Publish ConfigMaps and Secrets as the kubelet does, by swapping one symbolic link."""
        for path, folder in self._mounts.items():
            folder.mkdir(parents=True, exist_ok=True)
            if files := self._kubelet.files(self._volumes[path]):
                version = folder / f"..{secrets.token_hex(4)}"
                version.mkdir()
                for name, text in files.items():
                    (version / name).write_text(self._remap(text))
                    if not (folder / name).is_symlink():
                        (folder / name).symlink_to(f"..data/{name}")
                (folder / "..next").symlink_to(version.name)
                (folder / "..next").replace(folder / "..data")

    def _options(self):
        own = {"PATH": os.environ["PATH"], "HOME": self._folder / "root"}
        return {"cwd": self._folder / "root", "env": own | self.environment}

    def start(self):
        (self._folder / "root").mkdir(parents=True)
        self.sync_volumes()
        arguments = [self._kubelet.resolve(a) if "://" in a else a for a in self._spec["args"]]
        log = self._folder / "log"
        with log.open("w") as file:
            self.process = subprocess.Popen([*COMMAND, *arguments], stderr=file, **self._options())
        self.server = Server(self.process, log)
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            if probe := self._spec.get(kind, {}).get("httpGet"):
                url = f"{probe.get('scheme', 'HTTP').lower()}://{self.address(probe['port'])}"
                # The kubelet verifies no certificate either.
                assert httpx.get(url + probe["path"], verify=False, timeout=PATIENCE).is_success

    def address(self, port_name):
        """Where a named port is, provided that it could be reached from outside the pod."""
        (number,) = (p["containerPort"] for p in self._spec["ports"] if p["name"] == port_name)
        (listener,) = (k for k, bound in self.listeners.items() if bound == f"0.0.0.0:{number}")
        return self.server.addresses[listener]

    def scrape(self, endpoint, **options):
        """Follow an endpoint of a ServiceMonitor or PodMonitor."""
        url = f"{endpoint.get('scheme', 'http')}://{self.address(endpoint['port'])}"
        name = endpoint.get("tlsConfig", {}).get("serverName")
        with httpx.Client(timeout=PATIENCE, **options) as client:
            response = client.get(url + endpoint["path"], extensions={"sni_hostname": name})
        return Metrics(response.raise_for_status().text)

    def execute(self, *arguments):
        """As `kubectl exec ... -- spangate`."""
        return subprocess.check_output([*COMMAND, *arguments], text=True, **self._options())

    def stop(self):
        assert self.server.stop() == 0
        assert not list((self._folder / "root").iterdir()), "it wrote outside its volumes"

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

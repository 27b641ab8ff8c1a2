"""Real Prometheus and Alertmanager on loopback, a webhook, and the files shipped for them."""

import contextlib
import json
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import yaml

from tests.support.programs import free_port, run_program

ROOT = Path(__file__).resolve().parents[2]
FILES = ROOT / "helm" / "spangate" / "files"
RULES = FILES / "prometheus-rules.yaml"


def rules(path=RULES):
    return [rule for group in yaml.safe_load(path.read_text())["groups"] for rule in group["rules"]]


def grafana_rules():
    return rules(FILES / "grafana-alerts.yaml")


def dashboard():
    return json.loads((FILES / "dashboard.json").read_text())


def program(*names):
    """The first of `names` on PATH. The last is also the Debian package to install."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise RuntimeError(f"{names[0]} is not on PATH. On Debian: apt-get install {names[-1]}")


def tool(path):
    if not (found := ROOT / ".tools" / path).exists():
        raise RuntimeError(f"{found} is missing. Run: scripts/fetch-tools")
    return found


def promtool(*arguments, stdin=None):
    command = [Path(program("prometheus")).with_name("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    def __init__(self, address):
        self.root = f"http://{address}"
        self._url = f"{self.root}/api/v1"

    def get(self, path, **parameters):
        answer = httpx.get(f"{self._url}/{path}", params=parameters, timeout=60).json()
        assert answer["status"] == "success", (answer, parameters)
        return answer["data"]

    def query(self, expression):
        """The labels and the value of each series."""
        found = self.get("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]


@contextlib.contextmanager
def prometheus_server(folder, targets, *, alertmanager=None):
    """Scrape `targets`, which are pairs of an address and its labels, under the shipped rules."""
    static = [{"targets": [address], "labels": labels} for address, labels in targets]
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "spangate", "static_configs": static}],
    }
    if alertmanager:
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
    storage = f"--storage.tsdb.path={folder / 'tsdb'}"
    with _serving(program("prometheus"), folder / "prometheus.yaml", config, storage) as address:
        yield Prometheus(address)


@contextlib.contextmanager
def alertmanager_server(folder, webhook):
    """Send every alert to `webhook` by itself and at once. Yields the address."""
    config = {
        "route": {
            "receiver": "hook",
            "group_by": ["..."],
            "group_wait": "0s",
            "group_interval": "1s",
        },
        "receivers": [{"name": "hook", "webhook_configs": [{"url": webhook}]}],
    }
    # An empty address turns off clustering, which would listen on every interface.
    flags = f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="
    executable = program("alertmanager", "prometheus-alertmanager")
    with _serving(executable, folder / "alertmanager.yaml", config, *flags) as address:
        yield address


@contextlib.contextmanager
def webhook():
    """Yield a URL, and the list of the alerts posted to it."""
    alerts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            alerts.extend(json.loads(body)["alerts"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", alerts
        finally:
            server.shutdown()


@contextlib.contextmanager
def _serving(executable, path, config, *flags):
    path.write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    web = f"--web.listen-address={address}", f"--web.external-url=http://{address}"

    def is_ready():
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/-/ready", trust_env=False).is_success
        return False

    command = [executable, f"--config.file={path}", *web, *flags]
    with run_program(command, path.with_suffix(".log"), is_ready, stop=signal.SIGTERM):
        yield address

"""Drive the real `spangate` command, as a user does, in a folder of the test's own."""

import contextlib
import json
import os
import subprocess
import sys
import time

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import forked
from tests.support.telemetry import signal_of

ANY_PORTS = dict.fromkeys(("otlp_grpc", "otlp_http", "web", "api"), "127.0.0.1:0")
COMMAND = sys.executable, "-m", "spangate"
#: As a sidecar and a shared store need.
SHARED_KEY = {"SPANGATE_REDACTION_KEY": "a key for these tests only"}
#: Far beyond any real wait. It only keeps a broken build from hanging.
PATIENCE = 120
# A forked process is too late for these.
_READ_AT_START = {"PYTHONPATH", "PYTHONPROFILEIMPORTTIME"}
# One for all, since making a client takes longer than a request. It keeps no connection open.
_HTTP = httpx.Client(timeout=PATIENCE, limits=httpx.Limits(max_keepalive_connections=0))


def eventually(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class Metrics:
    def __init__(self, page):
        self.page = page
        self.samples = [s for f in text_string_to_metric_families(page) for s in f.samples]

    def __call__(self, name, **labels):
        """The sum of the matching series, or None if there is none."""
        found = [
            s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items()
        ]
        return sum(found) if found else None


class Server:
    def __init__(self, process, log):
        self.process = process
        self._log = log
        self.addresses = eventually(self._listening)

    def log(self):
        lines = self._log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if not line.startswith("import time:")]

    def url(self, name, path=""):
        return f"http://{self.addresses[name]}{path}"

    def post(self, request, **headers):
        return _HTTP.post(
            self.url("otlp_http", f"/v1/{signal_of(request)}"),
            content=request.SerializeToString(),
            headers={"Content-Type": "application/x-protobuf"} | headers,
        )

    def send(self, request):
        assert self.post(request).status_code == 200

    def said(self, message):
        return [line for line in self.log() if message in line["message"]]

    def metrics(self):
        return Metrics(_HTTP.get(self.url("web", "/metrics")).text)

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def _listening(self):
        assert self.process.poll() is None, self._log.read_text()
        if '"listening"' in self._log.read_text():
            return next((line for line in self.log() if line["message"] == "listening"), None)
        return None


class Spangate:
    def __init__(self, folder, **always):
        self.folder = folder
        self.environment = {}
        self._always = {"listen": ANY_PORTS} | always
        self._starts = 0
        folder.mkdir(exist_ok=True)

    def configure(self, **sections):
        text = yaml.safe_dump(self._always | sections, sort_keys=False)
        (self.folder / "spangate.yaml").write_text(text)

    def run(self, *arguments, expect=0):
        if self.environment.keys() & _READ_AT_START:
            done = self.run_afresh(*arguments)
        else:
            done = forked.run(arguments, self.folder, os.environ | self.environment, PATIENCE)
        assert done.returncode == expect, done.stderr
        return done

    def run_afresh(self, *arguments):
        return subprocess.run(
            [*COMMAND, *arguments],
            cwd=self.folder,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def calls(self, *arguments):
        lines = self.run("calls", *arguments, "--json").stdout.split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def serve(self, *arguments):
        return self.start("serve", *arguments)

    @contextlib.contextmanager
    def start(self, *arguments):
        self._starts += 1
        log = self.folder / f"serve-{self._starts}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*COMMAND, *arguments],
                cwd=self.folder,
                env=os.environ | self.environment,
                stderr=file,
            )
        try:
            yield Server(process, log)
        finally:
            process.kill()
            process.wait()

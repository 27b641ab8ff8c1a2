"""What is committed installs into an empty environment, and works away from the checkout."""

import subprocess
import sys

import pytest

from tests.support.example import ROOT

# They install every dependency, and so need a package index.
pytestmark = pytest.mark.real


def wheel(folder):
    """Built from the source distribution, so that a file missing from either shows."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


def install(programs, source):
    pip = programs / "pip", "--quiet", "--disable-pip-version-check"
    subprocess.run([*pip, "uninstall", "--yes", "spangate"], check=True)
    pins = "--constraint", ROOT / "constraints.txt"
    subprocess.run([*pip, "install", "--no-compile", *pins, source], check=True)
    package = programs.parent.glob("lib/*/site-packages/spangate*/**/*.*")
    return {path for path in package if "dist-info" not in str(path) and path.suffix != ".pyc"}


def test_an_installed_copy_runs_the_demo(programs, tmp_path):
    def run(command):
        return subprocess.check_output([programs / "spangate", command], cwd=tmp_path, text=True)

    from_git = install(programs, f"git+{ROOT.as_uri()}")
    assert install(programs, wheel(tmp_path)) == from_git
    assert "Wrote spangate.yaml" in run("init")
    report = run("demo")
    assert "stand-in-tiny was dropped" in report
    assert "route-support: meets gate" in report
    assert "model: openai/stand-in-small" in report

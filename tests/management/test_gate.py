"""`hud gate`, `hud waive` and the pytest skip list, with a real pytest."""

import os
import subprocess
import sys
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from hud.accounts.services.tokens import create_token
from hud.core.models import Repository
from tests.support.servers import free_port

NAME = "acme/kernels"
TEST = "test_ops.py::TestOps::test_copy"
SUITE = """
import os, time

class TestOps:
    def test_copy(self):
        if os.environ["FAULT"] == "flake":
            raise TimeoutError(f"the event was pending after {time.time() % 9:.3f} s")
        if os.environ["FAULT"] == "broken":
            len(1)

    def test_copy_twice(self):
        if os.environ["FAULT"] == "crash":
            os.abort()
"""


def run_pytest(folder, fault, *flags):
    """Return its report and its log."""
    (folder / "test_ops.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", f"--junitxml={fault}.xml", "-p", "no:cacheprovider", *flags]
    env = {"FAULT": fault, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with (folder / f"{fault}.log").open("w") as log:
        subprocess.run(command, cwd=folder, env=env, stdout=log, stderr=log, timeout=120)
    return folder / f"{fault}.xml", folder / f"{fault}.log"


def hud(*arguments):
    out = StringIO()
    try:
        call_command(*map(str, arguments), stdout=out)
    except CommandError as error:
        return error.returncode, f"{out.getvalue()}{error}"
    return 0, out.getvalue()


def gate(*arguments):
    return hud("gate", "--repo", NAME, "--gpu", "gfx90a", *arguments)


@pytest.fixture
def flake(transactional_db, tmp_path, settings, monkeypatch):
    """The files of a run in which the test flaked. It is stored, and the test is waived."""
    for name in os.environ.keys() & {"HUD_SERVER", "HUD_TOKEN", "HUD_UPLOAD_TOKEN", "GITHUB_ACTIONS", "GITHUB_RUN_ID"}:
        monkeypatch.delenv(name)
    settings.HUD_DATA_DIR = tmp_path / "data"
    settings.MEDIA_ROOT = tmp_path / "files"
    files = run_pytest(tmp_path, "flake")
    assert hud("upload", *files, "--repo", NAME, "--gpu", "mi200", "--private")[0] == 0
    assert gate(*files)[0] == 1
    status, said = hud("waive", NAME, "--test", TEST, "--owner", "kim", "--reason", "Flaky")
    assert (status, "Error: TimeoutError: the event was pending after <time>" in said) == (0, True)
    return files


@pytest.mark.slow
def test_a_quarantined_flake_passes_the_gate_and_nothing_else_does(flake, tmp_path):
    report, log = run_pytest(tmp_path, "flake")
    assert [gate(report)[0], gate(report, log, "--status", 1)[0]] == [0, 0]
    assert gate(*run_pytest(tmp_path, "none"))[0] == 0
    cut = tmp_path / "cut.xml"
    cut.write_bytes(report.read_bytes()[:-30])
    refusals = {
        "covers other errors": gate(*run_pytest(tmp_path, "broken")),
        "No waiver covers a crash": gate(report, run_pytest(tmp_path, "crash")[1]),
        "crash.xml cannot be read": gate(report, tmp_path / "crash.xml"),
        "no JUnit report": gate(log),
        "cut.xml": gate(cut),
        "Waived only on mi200": gate(report, "--gpu", "mi300"),
        "cannot reach": gate(report, "--server", f"http://127.0.0.1:{free_port()}"),
        "stopped early": gate(*run_pytest(tmp_path, "flake", "-x")),
    }
    assert {why: said for why, (status, said) in refusals.items() if status != 1 or why not in said} == {}

    (tmp_path / "waived.py").write_text(hud("waivers", NAME, "--export", "pytest", "--gpu", "mi200")[1])
    _, log = run_pytest(tmp_path, "flake", "-p", "waived")
    assert "1 passed, 1 skipped" in log.read_text()


def test_the_commands_ask_a_server(flake, live_server, monkeypatch):
    upload, triage = (
        create_token(Repository.objects.get(), "ci", scope, "hud token") for scope in ("upload", "triage")
    )
    monkeypatch.setenv("HUD_SERVER", live_server.url)
    assert "404" in gate(*flake)[1]
    monkeypatch.setenv("HUD_UPLOAD_TOKEN", upload)
    assert gate(*flake)[0] == 0
    waiver_id = hud("waivers", NAME)[1].split()[1].rstrip(":")
    assert "needs the scope triage" in hud("waivers", NAME, "--end", waiver_id)[1]
    monkeypatch.setenv("HUD_TOKEN", triage)
    assert [hud("waivers", NAME, "--end", waiver_id)[0], gate(*flake)[0]] == [0, 1]
    hud("waive", NAME, "--test", TEST, "--owner", "kim", "--reason", "Flaky", "--any-error")
    assert gate(*flake)[0] == 0

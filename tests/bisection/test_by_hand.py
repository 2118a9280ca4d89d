"""A repository that is not on GitHub is bisected by pasting the printed commands, with real git and pytest."""

import os
import shlex
import subprocess
import sys
from io import StringIO

import pytest
from django.core.management import call_command

from hud.triage.models import Incident
from tests.support.servers import find_program

TEST_FILE = "from size import SIZE\n\ndef test_size():\n    assert SIZE == 1\n"


def hud(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue()


@pytest.mark.slow
@pytest.mark.real_clock
def test_the_printed_commands_lead_to_the_culprit(db, settings, tmp_path, monkeypatch):
    settings.HUD_DATA_DIR = settings.MEDIA_ROOT = tmp_path
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    monkeypatch.chdir(checkout)
    variables = {"PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(program, *arguments):
        path = sys.executable if program == "python" else find_program(program)
        return subprocess.run([path, *arguments], env=variables, capture_output=True, text=True).stdout.strip()

    def commit(number, size):
        (checkout / "size.py").write_text(f"SIZE = {size}  # {number}\n")
        run("git", "add", "size.py", "test_size.py")
        run("git", "-c", "user.name=Kim", "-c", "user.email=kim@example.com", "commit", "-m", f"Change {number}")
        return run("git", "rev-parse", "HEAD")

    def run_on_trunk():
        run("python", "-m", "pytest", "--junitxml=trunk.xml")
        hud("upload", "trunk.xml", "--repo", "team/kernels", "--host", "bench")

    run("git", "init", "-b", "main")
    (checkout / "test_size.py").write_text(TEST_FILE)
    commit(0, 1)
    run_on_trunk()
    _, culprit, _ = commit(1, 1), commit(2, 2), commit(3, 2)
    run_on_trunk()
    commit(4, 2)
    run_on_trunk()
    incident = Incident.objects.get(kind="regression")

    for _ in range(12):
        output = hud("bisect", "team/kernels", str(incident.pk))
        instructions = output.partition("By hand, then run this command again:\n")[2]
        for words in filter(None, (shlex.split(line, comments=True) for line in instructions.splitlines())):
            hud(*words[1:], "--host", "bench") if words[0] == "hud" else run(*words)
        if not instructions:
            break

    assert f"Cause: code. {culprit[:7]} failed" in output
    assert f"git revert {culprit}" in output
    incident.refresh_from_db()
    assert (incident.state, incident.suspect_commits, incident.failed_job_count) == ("open", [culprit], 2)

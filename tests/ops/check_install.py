"""`make check-install`: installs as a user would, and runs from outside the checkout.

It downloads the dependencies, so it is named to stay out of `make test`.
"""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import processes
from tests.support.histories import add_failed_job
from tests.support.processes import environment, hud, serving
from tests.support.servers import wait_until

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A new virtual environment, so that a dependency which is not declared is missed."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, with_pip=True, symlinks=True)
    return folder / "bin"


@pytest.fixture(params=["wheel", "git URL"])
def installed(request, programs, tmp_path, monkeypatch):
    if request.param == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path / "dist", CHECKOUT], check=True)
        (source,) = (tmp_path / "dist").glob("*.whl")
    elif (CHECKOUT / ".git").exists():
        source = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([programs / "pip", "uninstall", "-q", "--yes", "gpu-hud"], check=True)
    pins = CHECKOUT / "requirements.txt"
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", "-c", pins, source], check=True)
    monkeypatch.setattr(processes, "HUD", programs / "hud")
    where = subprocess.check_output([programs / "python", "-c", "import hud; print(hud.__path__[0])"], text=True)
    assert Path(where.strip()).is_relative_to(programs.parent)
    return Path(where.strip())


@pytest.mark.real_clock
def test_sync_and_serve_work_with_every_template_and_static_file(installed, world, github, tmp_path):
    for folder, copy in {
        "templates": "hud/templates",
        "static": "hud/static",
        "hud": "hud",
        "ingest": "ingest",
    }.items():
        files = (path for path in (CHECKOUT / folder).rglob("*.*") if "__pycache__" not in path.parts)
        names = [path.relative_to(CHECKOUT / folder) for path in files if not path.name.startswith(".")]
        assert [name for name in names if not (installed.parent / copy / name).exists()] == []

    env = environment(tmp_path / "data", github)
    first = add_failed_job(world)
    # This imports every command.
    assert "doctor" in hud("--help", env=env).stdout
    synced = hud("sync", world.name, env=env)
    assert synced.returncode == 0, synced.stderr
    with serving("--no-worker", env=env, log=tmp_path / "log") as server:
        assert "größe" in server.get(f"/{world.name}/job/{first.id}")
        assert world.name in server.get(f"/repos/{world.name}/")
        for name in ("hud.css", "hud.js"):
            assert server.get(f"/static/{name}") == (CHECKOUT / "static" / name).read_text()
        assert "plotly.js" in server.get("/static/plotly/plotly.min.js")

    with serving(world.name, env=environment(tmp_path / "new", github), log=tmp_path / "log") as server:
        wait_until(lambda: any(job["failures"] for job in server.api(world.name, "jobs")["items"]), "the worker")
        assert "Traceback" not in server.output

"""Which folders a child process imports from."""

import os
import subprocess

import pytest

from hud.management.launch import module_command

# Does as Celery and gunicorn do.
SERVER = """
import importlib, os, sys
sys.path.insert(0, os.getcwd())
importlib.invalidate_caches()
import colorsys
print(hasattr(colorsys, "STRAY"), *sys.argv[1:])
"""


@pytest.mark.parametrize("on_path", [False, True])
def test_the_working_directory_is_imported_from_only_if_the_user_put_it_on_the_path(tmp_path, on_path):
    installed = tmp_path / "installed"
    installed.mkdir()
    (installed / "server.py").write_text(SERVER)
    (tmp_path / "colorsys.py").write_text("STRAY = True")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [installed, tmp_path] if on_path else [installed]))}
    output = subprocess.check_output(module_command(["server", "--port", "0"]), cwd=tmp_path, env=env, text=True)
    assert output == f"{on_path} --port 0\n"

"""With the default limits and 1 GB of memory, each bomb is refused with its limit. `make faults` runs it."""

import os
import resource
import socket
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from hud.simulator.formats import job_log
from hud.simulator.github import LocalGitHub
from hud.simulator.github.transport import Reply
from ingest.limits import GB
from tests.faults import bombs
from tests.support.histories import add_shard, trunk_run
from tests.support.processes import HUD, environment, hud

LINES = b"2026-03-02T00:00:00.0000000Z test_nn.py::TestNN::test_forever PASSED [0.0012s]\n" * 10_000
BOMBS = {
    bombs.zip_of_eleven_gigabytes: "unpacks to more than the limit of 10 GB",
    bombs.zip_of_nine_gigabytes: "more than the limit of 200 times its size",
    bombs.zip_that_hides_its_members: "more files than the limit of 100,000",
    bombs.entity_bomb: "declares an XML entity, and the limit is none",
    bombs.deep_xml: "deeper than the limit of 100 XML elements",
    bombs.deep_zips: "nested deeper than the limit of 1",
    bombs.millions_of_tag_names: "names than the limit of 10,000",
    bombs.millions_of_declarations: "a DOCTYPE larger than the limit of 1 MB",
    bombs.millions_of_lines: "more lines than the limit of 3,000,000",
}
SLOWER_BOMBS = {
    bombs.zip_that_hides_its_size: "more than the limit of 200 times its size",
    bombs.endless_tag: "a tag larger than the limit of 32 MB",
    bombs.millions_of_tests: "more tests than the limit of 1,000,000",
    bombs.millions_of_test_files: "more tests than the limit of 1,000,000",
    bombs.millions_of_elements: "more XML elements than the limit of 10,000,000",
    bombs.millions_of_class_names: "more tests than the limit of 1,000,000",
    bombs.millions_of_samples: "more readings than the limit of 3,000,000",
}


@pytest.fixture
def capped(request, tmp_path, capsys):
    """Runs `hud` with 1 GB of address space, and prints what it took. Returns its output."""

    def run(*arguments, github=None):
        began = time.monotonic()
        env = environment(tmp_path / "data", github)
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([HUD, *arguments], env=env, **output) as process:
            resource.prlimit(process.pid, resource.RLIMIT_AS, (GB, GB))
            text = process.stdout.read()
            used = os.wait4(process.pid, 0)[2]
        took = f"{time.monotonic() - began:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU"
        with capsys.disabled():
            print(f"\n{request.node.name}: {took} ", end="")
        assert "Traceback" not in text, text
        return text

    return run


@pytest.mark.parametrize("bomb", [*BOMBS, *(pytest.param(bomb, marks=pytest.mark.long) for bomb in SLOWER_BOMBS)])
def test_an_artifact(bomb, capped, tmp_path):
    (path := tmp_path / "bomb").write_bytes(bomb())
    assert (BOMBS | SLOWER_BOMBS)[bomb] in capped("inspect", path)
    path.unlink()


@pytest.mark.long
def test_a_packed_log(capped, tmp_path):
    (path := tmp_path / "log.gz").write_bytes(bombs.packed_log_of_three_gigabytes())
    assert "The log is larger than the limit of 2 GB" in capped("explain", path)


def test_a_download_that_never_ends(world, capped, tmp_path):
    """The job is kept with the cause, and the next log is read."""
    endless, _ = (
        add_shard(world, trunk_run(world, hours), conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1))
        for hours in (2, 3)
    )

    def pour():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
            while True:
                connection.sendall(LINES)

    class Redirecting(LocalGitHub):
        def _answer_api(self, request):
            if request.path.endswith(f"/{endless.id}/logs"):
                return Reply(302, headers={"Location": f"http://127.0.0.1:{listener.getsockname()[1]}/"})
            return super()._answer_api(request)

    # Beforehand, since it takes as long as the download.
    hud("migrate", env=environment(tmp_path / "data"))
    with socket.create_server(("127.0.0.1", 0)) as listener, Redirecting(world) as github:
        threading.Thread(target=pour, daemon=True).start()
        capped("sync", world.name, github=github)
    code = "print(*Notice.objects.values_list('job', 'text'), *Failure.objects.values_list('text'))"
    stored = hud("shell", "-c", code, env=environment(tmp_path / "data")).stdout
    for words in (f"({endless.id}, ", "larger than the limit of 2 GB", "KeyError"):
        assert words in stored
    assert not list((tmp_path / "data" / "scratch").iterdir())

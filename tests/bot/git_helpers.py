"""Histories in a real git repository, and git's own results to compare the bot's with."""

import os
import subprocess

from django.utils import timezone

from hud.bot.queries.settings import SWITCHES
from tests.support.clock import ago
from tests.support.pull_requests import shard

MAINTAINER = "sim-dev-02"
ALL_COMMANDS = list(SWITCHES)
IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "A Test"), ("EMAIL", "test@example.com"))
}


def source(**lines):
    """A file of twenty lines, with those given as `line7="text"` replaced."""
    return "".join(f"{lines.get(f'line{number}', f'line {number}')}\n" for number in range(1, 21))


def start_trunk(world, **options):
    world.permissions[MAINTAINER] = "write"
    return commit_on(world, "main", {"ops.py": source(), "nn.py": source()}, hours=9, **options)


def commit_on(world, branch, files, hours=0, message="Change something", fails=None):
    """A commit that CI has tested."""
    at = ago(hours=hours) if hours else timezone.now()
    commit = world.add_commit(at, branch=branch, files=files, message=message, author="sim-dev-09")
    shard(world, world.add_run(commit, workflow="rocm", branch=branch), fails=fails, seconds=0)
    return commit


def run_ci(world, pull, **options):
    """A run of a pull request's head, with one job."""
    return shard(world, world.add_run(pull.head, workflow="rocm", pull=pull), **{"seconds": 0} | options)


def open_pull(world, files=None, **options):
    return world.add_pull(ago(hours=1), files=files or {"ops.py": source(line5="fixed")}, title="Fix add", **options)


class Clone:
    """A working copy of the world's repository, with its forks' branches."""

    def __init__(self, world):
        self.path = world.path.with_name("clone")
        if not self.path.exists():
            self.path.mkdir()
            self("clone", "-q", str(world.path), ".")
        self("fetch", "-q", "--prune", "origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/forks/*:refs/forks/*")

    def __call__(self, *arguments, check=True):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true", **IDENTITY}
        result = subprocess.run(["git", *arguments], cwd=self.path, env=env, capture_output=True, text=True)
        assert not (check and result.returncode), result.stdout + result.stderr
        return result.stdout.strip()

    def do(self, start, *arguments):
        """Run a git command on a commit, and return the resulting history."""
        self("checkout", "-q", "--detach", start)
        self(*arguments)
        return self.history("HEAD")

    def history(self, revision):
        """The tree, author and message of each commit, newest first."""
        return self("log", "--first-parent", "--format=%T %an %B%x00", revision).replace("\n\0", "\0").split("\0")

    def tree(self, revision):
        return self("rev-parse", f"{revision}^{{tree}}")

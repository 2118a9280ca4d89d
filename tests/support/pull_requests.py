"""Short ways to write a pull request's CI, and to see what the bot made of it."""

from django.utils import timezone

from hud.bot.services.comment_text import MARKER
from hud.ci.models import Job
from hud.simulator.formats import Case
from hud.simulator.formats.job_log import JobLog
from hud.triage.services.overrules import overrule_verdict
from tests.support.clock import ago
from tests.support.histories import MI200, add_report, add_shard
from tests.support.work import drain

ADD, MUL, CONV = (f"test_ops.py::TestOps::test_{name}" for name in ("add", "mul", "conv"))
TESTS = (ADD, MUL, CONV)
LANE = "rocm / linux-rocm / test (default)"
NOT_CLOSE = "AssertionError: Tensor-likes are not close!"
SHUTDOWN = "##[error]The runner has received a shutdown signal."


def log_of(*lines):
    log = JobLog()
    log.run("pytest")
    log.write(*lines)
    log.exit()
    return log.to_bytes()


def pytest_log(errors):
    lines = ["=" * 20 + " FAILURES " + "=" * 20]
    for test, error in errors.items():
        file, suite, name = test.split("::", 2)
        lines += [f"{'_' * 10} {suite}.{name} {'_' * 10}", "Traceback (most recent call last):"]
        lines += [f'  File "test/{file}", line 7, in {name}', error, ""]
        lines += ["To execute this test, run the following from the base repo dir:"]
        lines += [f"    python test/{file} {suite}.{name}", ""]
    lines += ["=" * 20 + " short test summary info " + "=" * 20]
    lines += [f"FAILED test/{test} - {error}" for test, error in errors.items()]
    return log_of(*lines, f"{'=' * 20} {len(errors)} failed in 1.00s {'=' * 20}")


def shard(world, run, number=1, of=1, *, fails=None, retried=(), **options):
    """A job that runs every test. `fails` gives the error of each that fails."""
    fails = fails or {}
    outcome = {"conclusion": "failure", "log": pytest_log(fails)} if fails else {}
    job = add_shard(world, run, number, of, **outcome | options)
    passing = [Case(test, message=NOT_CLOSE, reruns=int(test in retried)) for test in TESTS if test not in fails]
    add_report(world, job, *passing, *(Case(test, "failed", message=error) for test, error in fails.items()))
    return job


def lost_runner(world, run, number=1, of=1, **options):
    return add_shard(world, run, number, of, conclusion="failure", log=log_of(SHUTDOWN), **options)


def land(world, hours=5, **options):
    """A commit on trunk, tested."""
    commit = world.add_commit(ago(hours=hours), author="sim-dev-09")
    shard(world, world.add_run(commit, workflow="rocm"), **options)
    return commit


def flake(world, tests=(CONV,), pool=MI200, hosts=2, first_hour=30):
    """Every other trunk run flakes: on both hosts, or with `hosts=1` on only one of the two."""
    for index in range(8):
        host = index // 2 % 2 if hosts == 2 else index % 2
        land(world, first_hour - index, retried=tests if index % 2 else (), pool=pool, runner=f"gpu-host-{host}")


def propose(world, minutes=30, **options):
    """A pull request and its run, which has no jobs yet."""
    pull = world.add_pull(ago(minutes=minutes), **{"files": ["torch/ops.py"], **options})
    return pull, world.add_run(pull.head, workflow="rocm", pull=pull)


def say(world, pull, body, author="sim-dev-01"):
    return world.add_comment(pull, timezone.now(), body, author=author)


def excuse(pull):
    overrule_verdict(Job.objects.filter(pull=pull.number, failed=True).earliest("id"), "flaky", "known", "sim-dev-03")
    drain()


def comments_on(pull):
    return [comment.body for comment in pull.comments if comment.body.startswith(MARKER)]


def headline_on(pull):
    (body,) = comments_on(pull)
    return body.splitlines()[1].removeprefix("### ")


def replies_on(pull):
    return [
        comment.body.partition("\n")[2] for comment in pull.comments if comment.body.startswith("<!-- gpu-hud reply")
    ]


def writes_to(github):
    return [request.route for request in github.requests if request.method != "GET"]

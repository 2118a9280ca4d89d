"""Faults strike real processes during ingest. Afterwards all equals an undisturbed run. `make faults` runs it."""

import html
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import pytest
import redis
from django.utils import timezone

from hud.core.tasks.app import QUEUES
from tests.faults import faults
from tests.faults.history import add_wave
from tests.faults.installation import SECRET, Installation
from tests.support.servers import wait_until

MIN_WAVES = 6
NOTIFY = "from hud.core.tasks.notify import notify_workers\nfor _ in range(20): notify_workers()"


def chosen(config, available):
    only = config.getoption("only")
    if config.getoption("real_waits"):
        available = [fault for fault in available if fault not in faults.IN_A_WORKER]
    return [fault for fault in available if not only or fault.__name__ in only] * config.getoption("rounds")


@pytest.fixture
def undisturbed(request, tmp_path_factory):
    """The whole history, read by one process from a GitHub that works. It runs beside the run with faults."""
    waves = max(MIN_WAVES, 1 + len(chosen(request.config, faults.ANYWHERE + faults.OF_SERVERS)))
    now = timezone.now().replace(microsecond=0)

    def run(folder):
        with Installation(folder, embedded=True, real_waits=True) as hud:
            hud.prepare(now)
            for number in range(waves):
                add_wave(hud.github, now, number, waves)
            hud.sync()
            return hud.outcome()

    with ThreadPoolExecutor() as pool:
        yield now, waves, pool.submit(run, tmp_path_factory.mktemp("undisturbed")).result


@pytest.mark.parametrize("embedded", [False, pytest.param(True, marks=pytest.mark.long)], ids=["postgresql", "sqlite"])
def test_faults_change_nothing(undisturbed, embedded, seed, tmp_path, pytestconfig):
    (now, waves, result), random = undisturbed, Random(seed)
    plan = chosen(pytestconfig, faults.ANYWHERE + (() if embedded else faults.OF_SERVERS))
    random.shuffle(plan)

    def send(number):
        with hud.github.lock:
            deliveries = [(hook, hook.headers(SECRET)) for hook in add_wave(hud.github, now, number, waves)]
        deliveries += random.sample(deliveries, len(deliveries) // 2)
        random.shuffle(deliveries)
        for delivery in deliveries:
            hud.deliver(*delivery)

    with Installation(tmp_path, embedded=embedded, real_waits=pytestconfig.getoption("real_waits")) as hud:
        hud.start(now)
        send(0)
        hud.wait(lambda: hud.world.checks and not hud.unfinished(), "the first wave")
        for number, fault in enumerate(plan, 1):
            print(f"{timezone.now():%T} wave {number}: {fault.__name__}")
            fault(hud, partial(send, number), random)
        for number in range(len(plan) + 1, waves):
            send(number)
        kill_as_the_report_is_sent(hud)
        hud.settle()
        outcome = hud.outcome()
        expected = result()
    check_that_there_is_something_to_lose(expected, waves)
    unequal = [name for name in expected if outcome[name] != expected[name]]
    assert not unequal, "\n".join(f"{name}: {difference(outcome[name], expected[name])}" for name in unequal)
    assert sorted(hud.mailbox.recipients) == ["alerts@example.com", "reports@example.com"], hud.mailbox.subjects


def check_that_there_is_something_to_lose(outcome, waves):
    assert [len(outcome[name]) for name in ("Job", "JobLog", "JobVerdict")] == [2 * waves, 2 * waves, 2 * waves - 1]
    assert [len(headlines) for headlines in outcome["comments"].values()] == [1] * waves
    assert {name for name, rows in outcome.items() if not rows} <= {"Notice", "MachineFinding", "set aside"}
    assert not outcome["set aside"]


def kill_as_the_report_is_sent(hud):
    """The mail server has it, and the worker never hears so."""
    taken = threading.Event()

    def on_message(envelope):
        if envelope.rcpt_tos == ["reports@example.com"] and not taken.is_set():
            hud.kill(hud.processes("worker")[1])
            taken.set()

    hud.mailbox.on_message = on_message
    hud.sql("UPDATE hud_subscription SET next_at = %s", timezone.now())
    hud.wait(taken.is_set, "the report")


def difference(found, expected):
    if isinstance(found, dict):
        found = list(found.items())
        expected = list(expected.items())
    lines = [f"\n+ {row}" for row in found if found.count(row) > expected.count(row)]
    return "".join([*lines[:3], *[f"\n- {row}" for row in expected if row not in found][:3]])


def test_work_that_kills_its_worker_every_time_is_set_aside_and_shown(tmp_path, pytestconfig):
    now = timezone.now().replace(microsecond=0)
    with Installation(tmp_path, real_waits=pytestconfig.getoption("real_waits")) as hud:
        hud.start(now, HUD_WORKERS="1")
        hud.github.traps["compare"] = lambda: hud.kill(hud.processes("worker")[1])
        with hud.github.lock:
            hooks = add_wave(hud.github, now, 1, 2)
        for hook in hooks:
            hud.deliver(hook, hook.headers(SECRET))
        hud.wait(lambda: hud.sql("SELECT 1 FROM hud_work WHERE set_aside"), "the work to be set aside")
        hud.wait(lambda: len(hud.sql("SELECT 1 FROM hud_jobverdict")) == 2, "the other work")
        page = html.unescape(hud.server.get(f"/repos/{hud.world.name}/status"))
        for words in ("Read a pull request", "the worker died on every try", "gave up"):
            assert words in page
        assert 'hud_work_set_aside{queue="urgent",repository="example/torch"} 1' in hud.server.get("/metrics")


def test_a_busy_worker_whose_processes_were_replaced_goes_on_after_redis_restarts(tmp_path):
    """A process that is forked later than the first ones inherits the connection to Redis."""

    def messages():
        with redis.from_url(hud.env["REDIS_URL"]) as client:
            return sum(map(client.llen, QUEUES))

    with Installation(tmp_path) as hud:
        hud.start(timezone.now().replace(microsecond=0))
        hud.wait(lambda: hud.sql("SELECT 1 FROM hud_heartbeat WHERE part = 'bulk'"), "the worker")
        _, first = hud.processes("worker")
        hud.kill(first)
        hud.wait(lambda: len(set(hud.processes("worker")[1]) - set(first)) == len(first), "new processes")
        with hud.connect() as holder, holder.transaction():
            holder.execute("LOCK TABLE hud_repository IN SHARE MODE")
            hud.shell(NOTIFY)
            hud.redis.close()
            hud.start_redis()
            hud.shell(NOTIFY)
        for _ in range(3):
            wait_until(lambda: not messages(), "the worker to take its messages", 20)
            hud.shell(NOTIFY)
        assert "Timeout reading" not in hud.server.log.read_text()

import io
from datetime import date, timedelta

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from hud.ci.models import Job, Lane, Run
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.mail import analysis
from hud.mail.analysis import Trend, overall_trend
from hud.mail.charts import BarSeries, daily_bars_png
from hud.mail.models import ReportFilter, WeeklyReport
from hud.mail.services.composing import report_html
from hud.mail.services.report.builder import write_report
from hud.mail.services.reports import fill_report
from hud.triage.analysis.green_time import LaneResult, compute_green_time
from hud.triage.models import Waiver
from tests.mail.history import MONDAY_AFTER
from tests.support.scenes import FLAKE, HANG, RETRIED, START, A, B, C, Error, Scene

WEEK = date(2026, 3, 9)


@pytest.fixture
def scene(db, clock):
    """Commits 0 to 27 land in the week before, and 28 to 55 in the report's week."""
    scene = Scene(hours_apart=6)
    Repository.objects.update(polled_at=MONDAY_AFTER)
    return scene


def report_of(scene, week=WEEK, **chosen):
    scene.triage()
    return write_report(Repository.objects.get(), week, ReportFilter(**chosen))


def listed(report, title):
    section = next(section for section in report.sections if section.title == title)
    return {group.label: [item.title for item in group.items] for group in section.groups}


def rows_of(report):
    return {row.label: (row.value, row.before, row.change) for table in report.tables for row in table.rows}


@pytest.mark.parametrize(
    ("lanes", "share"),
    [
        (["..F......."], 0.9),
        # Lanes that are red together count once, and a lane stays red over commits that it skips.
        (["..FF......", "...F--...."], 0.6),
        (["-----.F..."], 0.8),
        (["F---------", ".........."], 0.3),
        (["----------"], None),
    ],
)
def test_the_share_of_ten_days_that_were_green(lanes, share):
    results = {
        lane: [LaneResult(START + timedelta(day), "", mark == "F") for day, mark in enumerate(marks) if mark != "-"]
        for lane, marks in enumerate(lanes)
    }
    assert compute_green_time(results, START, START + timedelta(10)).share == pytest.approx(share)


def test_the_verdict_weighs_the_metrics():
    assert overall_trend({analysis.GREEN: Trend.BETTER, analysis.QUEUE: Trend.WORSE}) == Trend.BETTER
    assert overall_trend({analysis.TIME_TO_RESULT: Trend.BETTER, analysis.QUEUE: Trend.WORSE}) == Trend.MIXED
    assert overall_trend({analysis.GREEN: analysis.GREEN.trend(0.93, 0.9)}) == Trend.SAME
    assert overall_trend({analysis.GREEN: analysis.GREEN.trend(0.93, None)}) == Trend.NONE


def test_a_regression_from_the_week_before_counts_until_its_fix(scene):
    scene.trunk("." * 14 + "F" * 21 + "." * 21)
    report = report_of(scene)
    assert report.subject.startswith("CI got better: main was green 75% of the time, up from 50% (example/torch, 9 to")
    assert rows_of(report)["Broken trunk"][0] == "7"
    assert list(listed(report, "Incidents")) == ["Resolved"]
    assert (report.fixes, "failed 7 jobs this week" in report.answer) == ([], True)
    earlier = report_of(scene, WEEK - timedelta(7))
    assert earlier.fixes[0].next_step == "It has been resolved since, on 10 Mar."


def test_the_three_fixes_are_those_that_cost_most_in_the_week(scene):
    for name, failures, gpus in (("w", 1, 1), ("x", 2, 8), ("y", 6, 1), ("z", 3, 1)):
        error = Error(f"test_nn.py::TestNN::test_{name}", f"KeyError: {name}")
        scene.trunk("." * (8 - failures) + "F" * failures, error, start=48, lane=name, gpu_count=gpus, report=None)
    fixes = report_of(scene).fixes
    assert [(fix.title[:6], fix.detail.split("costing ")[1]) for fix in fixes] == [
        ("test_x", "32.0 GPU-hours."),
        ("test_y", "12.0 GPU-hours."),
        ("test_z", "6.0 GPU-hours."),
    ]


def test_flaky_tests_that_are_new_worst_and_fixed(scene):
    old, new, gone = (Error(test, "TimeoutError", recovered=True) for test in (A, B, C))
    for position in range(56):
        flakes = (
            ([old] if position % 8 == 1 else [])
            + ([new] if position in (45, 50, 54) else [])
            + ([gone] if position in (20, 22, 23, 26, 27) else [])
        )
        scene.run(position, *([FLAKE] if position == 49 else flakes))
    scene.run(49, RETRIED)
    assert listed(report_of(scene), "Flaky tests") == {"New": [B], "Worst": [A, B], "Fixed": [C]}


def test_suspect_hosts_and_tests_ready_to_re_enable(scene):
    for position in range(40, 56):
        for host in ("bad", "b", "c", "d"):
            failures = [HANG] if host == "bad" and position % 2 else []
            scene.run(position, *failures, host=host)
    for position in (44, 48, 52):
        scene.run(position, mode="rerun_disabled_tests", report=["TestNN::test_a"])
    for name in ("TestNN::test_a", "TestNN::test_c"):
        Waiver.objects.create(repository=scene.repository, test=name, disables=True, issue=1, opened_at=scene.time(30))
    report = report_of(scene)
    assert listed(report, "Suspect hosts") == {"": ["bad"]}
    assert listed(report, "Disabled tests") == {
        "Ready to re-enable": ["TestNN::test_a"],
        "Disabled this week": ["TestNN::test_c"],
    }


def test_a_filter_leaves_out_other_workflows_and_pull_requests(scene):
    scene.trunk("....", start=52)
    scene.trunk("..FF", start=52, lane="nightly")
    scene.pull(1, 52, Error(B))
    Lane.objects.filter(config="nightly").update(workflow="nightly")
    whole = report_of(scene)
    narrow = report_of(scene, branch="main", workflows=("rocm",))
    assert [(rows_of(item)["Jobs"][0], len(item.fixes)) for item in (whole, narrow)] == [("9", 1), ("4", 0)]
    assert [rows_of(item)["Time that main was green"][0] for item in (whole, narrow)] == ["50%", "100%"]
    assert "branch=main&workflow=rocm&days=7&until=2026-03-15" in narrow.tables[0].rows[0].path


def test_a_repository_without_gpus_reads_of_none(scene):
    scene.trunk("..FF", start=52, gpu=None)
    assert "GPU-hours" not in str(report_of(scene))


def test_a_week_without_data_says_so(scene):
    scene.trunk("..")
    report = report_of(scene, gpu="mi200")
    assert report.subject == "MI200 CI has no data for the week (example/torch, 9 to 15 Mar 2026)"
    assert (report.tables, report.charts, report.gaps) == ((), (), [])


def test_gaps_in_syncing_are_named_and_stop_totals_from_being_compared(scene):
    scene.trunk("..", start=20)
    scene.trunk("....", start=30)
    assert rows_of(report_of(scene))["Jobs"] == ("4", "2", "+2")
    Repository.objects.update(since=scene.time(10), polled_at=scene.time(40))
    run = Run.objects.latest("id")
    kinds = (WorkKind.JOBS, WorkKind.LOG)
    queue.enqueue(queue.new_work(scene.repository, kind, run.pk, Priority.JOB_LIST, run.created_at) for kind in kinds)
    report = report_of(scene)
    assert rows_of(report)["Jobs"] == ("4", "2", "")
    assert "on incomplete data" in report.subject
    assert report.gaps[:4] == [
        "Syncing stopped at Thu 12 Mar 00:00 UTC.",
        "Syncing has not read the jobs of 1 run.",
        "Syncing has not read 1 of the logs and test reports.",
        "The week before is incomplete. Nothing before Wed 4 Mar 12:00 UTC has been synced.",
    ]


def test_long_hostile_names_stay_text_and_the_html_stays_small(scene, monkeypatch):
    workflows = tuple(f"<i>{number} {'é' * 7}" for number in range(10))
    tests = [f"test_nn.py::T::test_{number}[<img src=x>{'&é' * 500}]" for number in range(12)]
    for position in range(44, 56):
        flakes = [Error(test, "TimeoutError", recovered=True) for test in tests[:6]] * (position % 2)
        scene.run(position, *flakes, *[Error(test, test) for test in tests[6:]] * (position > 52), report=None)
    Lane.objects.update(workflow=workflows[0])
    Job.objects.update(queue_seconds=60)
    scene.triage()
    report = fill_report(
        WeeklyReport(repository=Repository.objects.get(), week=WEEK, **ReportFilter("", "", workflows).fields)
    )
    report.content["charts"] = []
    markup = report_html(report)
    assert "&lt;img src=x&gt;" in markup
    assert "<img" not in markup
    assert "<i>" not in markup
    assert len(markup.encode()) < 100_000
    monkeypatch.setattr("hud.mail.services.composing.MAX_HTML_BYTES", len(markup))
    assert ("And 2 more" in markup, "And 6 more" in report_html(report)) == (True, True)


def test_a_bar_is_as_tall_as_its_value_and_an_absent_day_has_none():
    days = [WEEK + timedelta(day) for day in range(4)]
    png = daily_bars_png(days, [BarSeries("", "#ff0000", [1, 0.5, None, 0.25])], "{:.0%}".format, top=1)
    image = Image.open(io.BytesIO(png)).convert("RGB")
    columns = [image.crop((x, 0, x + 1, image.height)).getcolors() for x in (230, 480, 740, 990)]
    heights = [sum(count for count, colour in column if colour == (255, 0, 0)) for column in columns]
    assert heights == pytest.approx([200, 100, 0, 50], abs=2)


def test_the_command_writes_a_file_or_sends(scene, tmp_path, mailbox, monkeypatch, client):
    scene.trunk("..FF", start=52)
    scene.triage()
    monkeypatch.chdir(tmp_path)
    call_command("report", "Example/Torch", "--gpu=MI200")
    markup = (tmp_path / "example-torch-mi200-2026-03-09.html").read_text()
    assert "main was green 50% of the time" in markup
    assert 'src="data:image/png;base64,' in markup
    mailbox.refusals["gone@example.com"] = "550 No such user"
    with pytest.raises(CommandError, match=r"did not reach gone@example\.com: .* 550 No such user"):
        call_command("report", "example/torch", "--week=2026-03-15", "--to=gone@example.com", "--to=ann@example.com")
    assert mailbox.recipients == ["ann@example.com"]
    assert "9 to 15 Mar 2026" in client.get("/repos/example/torch/reports").text


@pytest.mark.parametrize(
    "option", ["--week=2026-02-30", "--week=2026-04-01", "--to=ann", "--gpu=mi9", "--out=/no/where"]
)
def test_the_command_names_the_option_that_is_wrong(scene, option):
    with pytest.raises(CommandError, match=option.partition("=")[0]):
        call_command("report", "example/torch", option)

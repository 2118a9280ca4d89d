import io
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from hud.ci.models import Commit, Job, Lane, Run, TrunkCommit
from hud.core.analysis.weeks import latest_due_week, next_due_time
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.mail import analysis
from hud.mail.analysis import Trend, overall_trend
from hud.mail.charts import BarSeries, daily_bars_png
from hud.mail.models import Message, ReportFilter, WeeklyReport
from hud.mail.services.alert_sources import incident_conditions
from hud.mail.services.composing import report_html, report_text
from hud.mail.services.outbox import record_message
from hud.mail.services.report.builder import write_report
from hud.mail.services.reports import fill_report, weekly_report
from hud.mail.services.sending import try_delivery
from hud.owners.models import OwnedFile, OwnerSource
from hud.triage.analysis.green_time import LaneResult, compute_green_time
from hud.triage.models import Incident, Waiver
from tests.mail.history import MONDAY_AFTER
from tests.support.mail_servers import part
from tests.support.scenes import FLAKE, HANG, RETRIED, START, A, B, C, Error, Scene, sha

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


def rendered(report, render):
    return render(WeeklyReport(repository=Repository.objects.get(), subject=report.subject, content=asdict(report)))


def listed(report, title):
    section = next(section for section in report.sections if section.title == title)
    return [(item.title, item.detail.split(" · ")[0]) for group in section.groups for item in group.items]


def rows_of(report):
    rows = [*report.numbers, *(row for table in report.tables for row in table.rows)]
    return {row.label: (row.value, row.before, row.change) for row in rows}


@pytest.mark.parametrize(
    ("lanes", "share"),
    [
        (["..F......."], 0.9),
        # Lanes that are red together count once, and a lane stays red over commits that it skips.
        (["..FF......", "...F--...."], 0.6),
        (["-----.F..."], 0.8),
        # A silent lane drops out after two weeks, but only once another has run.
        (["F---------", ".........."], 0),
        (["F" + "-" * 19, "." * 20], 0.3),
        (["F" + "-" * 19, "." + "-" * 17 + ".."], 0.1),
        (["F" + "-" * 17 + "F-"], 0),
        (["----------"], None),
    ],
)
def test_the_share_of_days_that_were_green(lanes, share):
    results = {
        lane: [LaneResult(START + timedelta(day), "", mark == "F") for day, mark in enumerate(marks) if mark != "-"]
        for lane, marks in enumerate(lanes)
    }
    assert compute_green_time(results, START, START + timedelta(len(lanes[0]))).share == pytest.approx(share)


def test_the_verdict_weighs_the_metrics():
    assert overall_trend({analysis.GREEN: Trend.BETTER, analysis.QUEUE: Trend.WORSE}) == Trend.MIXED
    assert overall_trend({analysis.GREEN: Trend.WORSE, analysis.QUEUE: Trend.BETTER}) == Trend.WORSE
    assert overall_trend({analysis.GREEN: Trend.BETTER, analysis.QUEUE: Trend.SAME}) == Trend.BETTER
    assert overall_trend({analysis.TIME_TO_RESULT: Trend.BETTER, analysis.QUEUE: Trend.WORSE}) == Trend.MIXED
    assert overall_trend({analysis.GREEN: analysis.GREEN.trend(0.93, 0.9)}) == Trend.SAME
    assert overall_trend({analysis.GREEN: analysis.GREEN.trend(0.93, None)}) == Trend.NONE


@pytest.mark.slow
def test_a_regression_from_the_week_before_counts_until_its_fix(scene):
    scene.trunk("." * 14 + "F" * 21 + "." * 21)
    report = report_of(scene)
    assert report.subject.startswith("CI got better: main was green 75% of the time, up from 50% (example/torch, 9 to")
    assert rows_of(report)["Broken trunk"][0] == "7"
    assert listed(report, "Incidents") == [("test_a broke on main", "Resolved 10 Mar")]
    assert (report.fixes, report.headline) == ([], "CI got better")
    assert report.answer == "No open incidents. Biggest change: broken trunk, from 13 to 7 failed jobs."
    green = report.numbers[0]
    assert [bar.height for bar in green.days] == [22, 22, 22, 11, 1, 1, 1, 1, 6, 22, 22, 22, 22, 22]
    assert (len(report.charts), green.trend, green.before) == (1, Trend.BETTER, "50%")
    earlier = report_of(scene, WEEK - timedelta(7))
    assert earlier.fixes[0].next_step == "Resolved 10 Mar."


def test_fixes_of_one_kind_are_ranked_by_cost_and_no_incident_is_listed_twice(scene):
    for name, failures, gpus in (("w", 1, 1), ("x", 2, 8), ("y", 6, 1), ("z", 3, 1)):
        error = Error(f"test_nn.py::TestNN::test_{name}", f"KeyError: {name}")
        scene.trunk("." * (8 - failures) + "F" * failures, error, start=48, lane=name, gpu_count=gpus, report=None)
    report = report_of(scene)
    assert [(fix.title[:6], fix.detail) for fix in report.fixes] == [
        ("test_x", "2 failed jobs · 32.0 GPU-hours"),
        ("test_y", "6 failed jobs · 12.0 GPU-hours"),
        ("test_z", "3 failed jobs · 6.0 GPU-hours"),
    ]
    assert listed(report, "Incidents") == [("test_w broke on main", "Open")]
    text = rendered(report, report_text)
    assert [text.count(f"test_{name}") for name in "wxyz"] == [1] * 4


def test_no_incident_costs_more_gpu_hours_than_the_headline_figure(scene, client):
    scene.trunk("..FFF", start=51, gpu_count=4)
    scene.run(40, HANG, lane="other", gpu_count=1)
    report = report_of(scene)
    assert report.fixes[0].detail == "3 failed jobs · 24.0 GPU-hours"
    hours = report.numbers[-1]
    assert (hours.label, hours.value) == ("GPU-hours in failed jobs", "26.0")
    assert client.get(hours.path).context["failed_gpu_hours"] == 26
    assert "wasted" not in rendered(report, report_text)


def test_an_open_release_regression_outranks_a_costlier_flake(scene):
    Repository.objects.update(release_branches=["release/*"])
    scene.land(23)
    for position, commit in enumerate(Commit.objects.order_by("committed_at")):
        TrunkCommit.objects.create(repository=scene.repository, branch="release/2.9", position=position, commit=commit)
    for position in range(20, 24):
        errors = [Error(B)] * (position > 21)
        scene.job(scene.time(position), errors, origin="trunk", branch="release/2.9", sha=sha(position))
    for position in range(44, 56):
        scene.run(position, *[FLAKE] * (position % 4 == 1), gpu_count=8)
        if position % 4 == 1:
            scene.run(position, RETRIED, gpu_count=8)
    report = report_of(scene)
    assert [fix.title for fix in report.fixes] == ["test_b broke on release/2.9", "test_a is flaky"]
    assert report.headline == "CI has 1 open regression"
    assert rendered(report, report_text).count("test_a") == 1


def test_a_fix_names_its_assignee_or_else_the_owner_of_its_tests_or_workflow(scene):
    scene.trunk("..FF", start=52)
    owners = [report_of(scene).fixes[0].owner]
    Repository.objects.update(workflow_files={"1": "rocm.yml"})
    rules = "* @all\n/.github/workflows/rocm* @org/infra"
    OwnerSource.objects.update_or_create(repository=scene.repository, defaults={"codeowners": rules})
    owners.append(report_of(scene).fixes[0].owner)
    OwnedFile.objects.update(path="test/test_nn.py", labels=["module: nn"])
    owners.append(report_of(scene).fixes[0].owner)
    Incident.objects.update(assignee="kim")
    report = report_of(scene)
    assert [*owners, report.fixes[0].owner] == ["unassigned", "@org/infra", "module: nn", "kim"]
    assert "Owner: <b>kim</b>" in rendered(report, report_html)
    assert next(incident_conditions(scene.repository)).detail.endswith("Owner: kim.")


def test_an_owners_figures_count_each_job_once_and_only_for_their_tests(scene):
    scene.trunk("..FFF.", start=0)
    scene.trunk("......", start=28)
    scene.run(40, RETRIED, lane="other")
    scene.run(41, Error("test_ops.py::TestOps::test_x", "KeyError: x"), lane="other")
    scene.run(55, Error(), Error(B, "KeyError: b"), gpu_count=4)
    scene.pull(7, 33, Error(C, "KeyError: c"), gpu_count=1)
    for position in range(8, 56, 4):
        scene.run(position, lane="third")
    scene.triage()
    OwnedFile.objects.filter(file="test_nn.py").update(path="test/test_nn.py", labels=["module: nn"])
    report = report_of(scene, owner="module: nn")
    assert {label: values[:2] for label, values in rows_of(report).items()} == {
        "Jobs failed": ("2", "3"),
        "Jobs with flakes": ("1", "0"),
        "PRs hit": ("1", "0"),
        "GPU-hours in failed jobs": ("10.0", "6.0"),
    }
    assert [chart.title for chart in report.charts] == ["Failed jobs per day"]


def test_a_week_can_start_on_any_day(scene, settings):
    scene.trunk("." * 56)
    settings.HUD_WEEK_START = 3
    out = io.StringIO()
    call_command("report", "example/torch", "--week", "2026-03-09", "--text", stdout=out)
    assert "5 to 11 Mar 2026" in out.getvalue()
    monday_at_eight = 0, 8, "UTC"
    saturday = datetime(2026, 3, 14, tzinfo=UTC)
    assert latest_due_week(saturday, *monday_at_eight, first_day=3) == date(2026, 2, 26)
    assert next_due_time(saturday, *monday_at_eight, first_day=3) == datetime(2026, 3, 16, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    ("days", "headline", "note", "green_before"),
    [
        (2, "CI has 1 open regression", "Not compared: the previous week has jobs on only 2 days.", ""),
        (
            5,
            "CI got worse, with 1 open regression",
            "Totals are not compared: the previous week is incomplete.",
            "100%",
        ),
    ],
)
def test_a_short_baseline_gives_no_verdict_and_a_partial_one_no_totals(scene, days, headline, note, green_before):
    for day in range(7 - days, 14):
        scene.run(4 * day, *[Error()] * (day > 9))
    report = report_of(scene)
    assert (report.headline, report.gaps) == (headline, [note])
    assert ("worse" in rendered(report, report_text)) == bool(green_before)
    rows = rows_of(report)
    assert (rows["Time green on main"][1], rows["Jobs"]) == (green_before, ("7", "", ""))


def test_a_total_that_cannot_be_compared_gives_its_headline_place_to_a_figure_that_can(scene):
    for day in range(2, 14):
        scene.run(4 * day, queue_seconds=60, completed_at=scene.time(4 * day) + timedelta(hours=2))
    numbers = report_of(scene).numbers
    assert (numbers[-1].label, [row.trend for row in numbers]) == ("Queue time, median", [Trend.SAME] * 4)


def test_a_regression_without_a_test_is_named_by_its_error(scene):
    scene.trunk("..FFF", Error(None, "ImportError: libx.so"), start=51)
    assert report_of(scene).fixes[0].title == "A job broke on main: ImportError"


def test_a_report_stored_by_the_first_release_opens_and_sends(scene, client, mailbox):
    item = {"title": "test_a broke on main", "path": "/a", "detail": "The code.", "next_step": "Revert."}
    row = {
        "label": "Jobs",
        "path": "/b",
        "value": "41",
        "before_path": "/c",
        "before": "37",
        "change": "+4",
        "trend": "",
    }
    chart = {"title": "Failed jobs, by day", "path": "/d", "description": "Bars", "png": "AAAA"}
    group = {"label": "Worst", "path": "/e", "items": [item | {"title": "test_b"}], "more": 2}
    content = {"subject": "Old", "headline": "CI got worse", "answer": "", "week": "", "filter": "", "gaps": []}
    content |= {
        "before_is_partial": False,
        "tables": [{"title": "The figures", "rows": [row]}],
        "fixes": [item],
        "charts": [chart | {"name": name} for name in ("green", "failures", "results")],
        "sections": [{"title": "Flaky tests", "summary": "3 flaky", "path": "/e", "groups": [group]}],
    }
    stored = weekly_report(scene.repository, WEEK, ReportFilter())
    WeeklyReport.objects.update(subject="Old", content=content, built_at=MONDAY_AFTER)
    stored.refresh_from_db()
    try_delivery(record_message(scene.repository, Message.Kind.ON_REQUEST, "ann@example.com", report=stored))
    page = client.get(f"/repos/example/torch/reports/{stored.pk}").text
    for shown in (page, part(mailbox.messages[0], "html"), part(mailbox.messages[0], "plain")):
        assert all(words in shown for words in ("CI got worse", "test_a broke on main", "Revert.", "37", "test_b"))
        assert "Owner:" not in shown
    assert page.count('class="chart"') == 3


@pytest.mark.slow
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
    report = report_of(scene)
    assert listed(report, "Flaky tests") == [(B, "New"), (C, "Fixed")]
    assert [fix.title for fix in report.fixes] == ["test_a is flaky"]
    assert report.sections[1].summary == "2 flaky · 1 new · 1 fixed"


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
    assert (report.fixes[0].title, listed(report, "Hosts")) == ("bad is failing jobs", [])
    assert listed(report, "Disabled tests") == [("TestNN::test_a", "Ready to re-enable")]
    summaries = [section.summary for section in report.sections[2:]]
    assert summaries == ["1 of 4 suspect", "2 disabled · 2 new · 1 ready to re-enable"]


def test_a_filter_leaves_out_other_workflows_and_pull_requests(scene):
    scene.trunk("....", start=52)
    scene.trunk("..FF", start=52, lane="nightly")
    scene.pull(1, 52, Error(B))
    Lane.objects.filter(config="nightly").update(workflow="nightly")
    whole = report_of(scene)
    narrow = report_of(scene, branch="main", workflows=("rocm",))
    assert [(rows_of(item)["Jobs"][0], len(item.fixes)) for item in (whole, narrow)] == [("9", 1), ("4", 0)]
    assert [rows_of(item)["Time green on main"][0] for item in (whole, narrow)] == ["50%", "100%"]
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
    for day in (*range(5), *range(7, 14)):
        scene.run(4 * day)
    assert rows_of(report_of(scene))["Jobs"] == ("7", "5", "+2")
    Repository.objects.update(since=scene.time(10), polled_at=scene.time(40))
    run = Run.objects.latest("id")
    kinds = (WorkKind.JOBS, WorkKind.LOG)
    queue.enqueue(queue.new_work(scene.repository, kind, run.pk, Priority.JOB_LIST, run.created_at) for kind in kinds)
    report = report_of(scene)
    assert rows_of(report)["Jobs"] == ("7", "", "")
    assert "on incomplete data" in report.subject
    assert report.gaps[:4] == [
        "Syncing stopped at Thu 12 Mar 00:00 UTC.",
        "Syncing has not read the jobs of 1 run.",
        "Syncing has not read 1 of the logs and test reports.",
        "Totals are not compared: this week is incomplete.",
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
    assert (">2 more" in markup, ">2 more" in report_html(report)) == (False, True)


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

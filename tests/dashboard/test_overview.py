"""The Triage page's picture, figures and paging, and lanes' short names."""

from datetime import timedelta

import pytest

from hud.ci.models import Lane
from hud.dashboard.views import overview
from hud.dashboard.views.lane_names import short_lane_names
from hud.simulator.formats import job_log
from tests.support.histories import add_shard, trunk_run
from tests.support.pages import text_of

REPO = "/repos/example/torch"


def add_job(world, hours, error=""):
    outcome = {"conclusion": "failure", "log": job_log(error, exit_code=1)} if error else {}
    run = trunk_run(world, hours)
    return add_shard(world, run, 1, 1, started_at=run.created_at + timedelta(minutes=7), seconds=1800, **outcome)


def figures_of(page):
    return {figure.label: figure for figure in page.context["figures"]}


def test_figures_agree_with_the_pages_that_they_link_to_and_compare_whole_weeks(world, sync, client):
    for days, error in ((16, ""), (12, "KeyError: 'x'"), (11, ""), (5, "KeyError: 'y'"), (4, "KeyError: 'y'"), (0, "")):
        add_job(world, 24 * days + 1, error)
    sync()
    figures = figures_of(client.get(f"{REPO}/"))

    failed = figures["Failed jobs"]
    assert (failed.value, client.get(failed.url).context["jobs"].count) == ("3", 3)
    assert failed.trend == (7, "1", "2", "▲", "worse")
    assert figures["Failed GPU-hours"].value == "1.5"
    green = figures["Time green"]
    assert green.value == client.get(green.url).context["green"]
    assert green.trend.verdict == "worse"
    queue = figures["Queue time, p90"]
    assert queue.value == "7 min"
    assert queue.value in text_of(client.get(queue.url))

    last_day = figures_of(client.get(f"{REPO}/", {"days": 1}))["Failed jobs"]
    assert (last_day.value, last_day.trend) == ("0", failed.trend)


def test_the_picture_puts_red_lanes_first_and_incidents_are_paged(world, sync, client, monkeypatch):
    monkeypatch.setattr(overview, "INCIDENTS_PER_PAGE", 1)
    for hours in (12, 9, 6, 3):
        run = trunk_run(world, hours)
        add_shard(world, run, 1, 1, config="a")
        for config, last_pass, error in (("b", 12, "KeyError: 'x'"), ("c", 9, "ImportError: no module named y")):
            failure = {"conclusion": "failure", "log": job_log(error, exit_code=1)} if hours < last_pass else {}
            add_shard(world, run, 1, 1, config=config, **failure)
    sync()
    first, second = (client.get(f"{REPO}/", {"incident_page": number}) for number in (1, 2))

    rows = first.context["picture"].rows
    assert [(row.name, row.cells.count("mark passed")) for row in rows] == [("b", 1), ("c", 2), ("a", 4)]
    assert all(figure.trend is None for figure in first.context["figures"])
    assert "1 to 1 of 2" in text_of(first)
    assert len({item.incident.pk for page in (first, second) for item in page.context["incidents"].rows}) == 2


@pytest.mark.parametrize(
    ("lanes", "expected"),
    [
        ([("linux-rocm / build", None), ("linux-rocm / test", "default")], ["build", "default"]),
        ([("linux-py3.10 / test", "slow"), ("linux-py3.12 / test", "slow")], ["slow py3.10", "slow py3.12"]),
        ([("Nightly | torch 2.10 | MI355", None), ("Nightly | torch 2.11 | MI355", None)], ["2.10", "2.11"]),
        ([("A job with a rather long name", None)], ["A job with a rather long name"]),
    ],
)
def test_a_short_name_tells_a_lane_from_the_others_of_its_workflow(lanes, expected):
    made = [Lane(pk=key, workflow="w", prefix=prefix, config=config) for key, (prefix, config) in enumerate(lanes)]
    assert list(short_lane_names(made).values()) == expected

"""Each figure is the same on every page, API route, CSV file and email that shows it, and equals a plain count."""

import csv
import html
import re
from datetime import UTC, datetime, time, timedelta
from random import Random
from urllib.parse import urlencode

import pytest

from hud.ci.models import Failure, Lane
from hud.mail.models import ReportFilter
from hud.mail.services.report.builder import write_report
from tests.site.drawn_histories import DISPUTED, LANES, POD, at, count, count_runs, select, store_history
from tests.support.pages import text_of
from tests.support.scenes import START, A

DAY = timedelta(days=1)
COUNT_LINK = re.compile(r'<a [^>]*href="([^"]*/jobs\?[^"]*)"[^>]*>\s*(\d+)\b')


class Reader:
    """Asks pages, CSV files and the API for one selection, and has the jobs that are in it."""

    def __init__(self, client, history, days, last_day=None, **filters):
        self.client = client
        self.repository, self.all_jobs = history
        self.filters = filters
        if last_day:
            until = datetime.combine(last_day, time.min, UTC) + DAY
            self.times = until - days * DAY, until
            self.api_times = {"since": self.times[0].isoformat(), "before": until.isoformat()}
        else:
            newest = DISPUTED[-1].at
            self.times = newest - days * DAY, newest + timedelta(seconds=1)
            self.api_times = {"since": self.times[0].isoformat()}
        self.query = {"gpu": "all", "days": days, "until": last_day or "", **filters}
        self.jobs = select(self.all_jobs, *self.times, **filters)

    def get(self, page, **query):
        response = self.client.get(f"/repos/{self.repository.full_name}/{page}?{urlencode(self.query | query)}")
        assert response.status_code == 200
        return response

    def page(self, page, **query):
        """Return a page's context, once each count that it links has led to a list of that many jobs."""
        response = self.get(page, **query)
        for url, number in COUNT_LINK.findall(response.text)[:3]:
            assert self.client.get(html.unescape(url)).context["jobs"].count == int(number), (page, url)
        return response.context

    def csv(self, page, **query):
        return list(csv.DictReader(self.get(page, **query).text.splitlines()))

    def api(self, route, **query):
        url = f"/api/v1/repos/{self.repository.full_name}/{route}"
        answer = self.client.get(url, self.api_times | self.filters | query).json()
        return answer.get("items", answer)


def figures(row):
    """Read a `FigureRow`, or one from the API or a CSV file."""
    row = row if isinstance(row, dict) else vars(row)
    names = {"jobs": "jobs", "decided": "decided_jobs", "failed": "failures", "hours": "gpu_hours"}
    return {name: float(row[column] or 0) for name, column in names.items()}


def numbers(rows, key, *columns):
    rows = [row if isinstance(row, dict) else vars(row) for row in rows]
    return {str(row[key]): tuple(float(row[column] or 0) for column in columns) for row in rows}


def check_totals(reader):
    expected = count(reader.jobs)
    health = reader.page("health")["health"]
    assert (health.figures.jobs, health.figures.decided, health.figures.failed) == tuple(expected.values())[:3]
    assert sum(health.failed.values()) == expected["failed"]
    listed = reader.page("jobs")
    assert (listed["jobs"].count, listed["failures"]) == (expected["jobs"], expected["failed"])
    assert reader.page("utilization")["total"].hours == expected["hours"]
    for rows in (reader.api("utilization"), reader.csv("utilization.csv", by="day"), reader.api("configs/days")):
        assert sum(float(row["gpu_hours"] or 0) for row in rows) == expected["hours"]


def check_lanes(reader):
    expected = {}
    for lane in Lane.objects.all():
        jobs = [job for job in reader.jobs if job.verifies == bool(lane.mode)]
        _, decided, failed, hours = count(jobs, config=lane.config).values()
        if decided or hours:
            expected[str(lane.pk)] = decided - failed, failed, hours
    columns = "id", "passed_jobs", "failed_jobs", "gpu_hours"
    for rows in (reader.page("lanes")["lanes"].rows, reader.api("lanes"), reader.csv("lanes/lanes.csv")):
        assert {key: row for key, row in numbers(rows, *columns).items() if any(row)} == expected
    for key in list(expected)[:1]:
        assert numbers([reader.page("lane", id=key)["summary"]], *columns) == {key: expected[key]}


def check_pools(reader):
    expected = {job.pool: count(reader.jobs, pool=job.pool) for job in reader.jobs if job.pool}
    assert {row.name: figures(row.figures) for row in reader.page("pools")["pools"].rows} == expected
    assert {row["name"]: figures(row) for row in reader.csv("pools.csv")} == expected
    items = reader.api("pools")
    assert {item["name"]: figures(item["figures"]) for item in items} == expected
    assert numbers(items, "name", "jobs", "failures") == {
        name: (row["decided"], row["failed"]) for name, row in expected.items()
    }
    for name in sorted(expected)[:1]:
        assert figures(reader.page("pool", name=name)["total"]) == expected[name]
        assert figures(reader.api("pools/history", name=name)["total"]) == expected[name]


def check_hosts(reader):
    counts = {job.host: count(reader.jobs, host=job.host) for job in reader.jobs}
    expected = {name: (row["decided"], row["failed"], row["hours"]) for name, row in counts.items() if row["decided"]}
    for rows in (reader.page("hosts")["hosts"].rows, reader.api("hosts"), reader.csv("hosts.csv")):
        assert numbers(rows, "name", "jobs", "failures", "gpu_hours") == expected
    for name in expected.keys() & {"rack-1", POD}:
        page = reader.page("host", name=name)
        assert (page["host"].jobs, page["host"].failures) == expected[name][:2]
        assert figures(page["total"]) == counts[name]
        by_config = {
            job.config: count(reader.jobs, host=name, config=job.config) for job in reader.jobs if job.host == name
        }
        assert {row.config: figures(row.figures) for row in page["configs"]} == by_config
        history = reader.api("hosts/history", name=name)
        assert {row["config"]: figures(row["figures"]) for row in history["configs"]} == by_config
        assert {row["config"]: figures(row) for row in reader.csv("host.csv", name=name, table="configs")} == by_config
        # The API's `branch` also takes the branch of a pull request, and it lists jobs that end before they start.
        if "branch" not in reader.filters:
            listed = {item["id"] for item in reader.api("jobs", host=name)}
            assert listed == {job.id for job in reader.jobs if job.host == name}


def check_tests(reader):
    def expect(jobs):
        return {gpu: count_runs(jobs, gpu) for gpu in {job.gpu for job in jobs if job.ran_tests}}

    page = reader.page("test", id=A)
    of_any_gpu = select(reader.all_jobs, *reader.times, **reader.filters | {"gpu": ""})
    assert {item.gpu: (item.runs, item.failures) for item in page["states"]} == expect(of_any_gpu)
    drawn = [run for _, runs, _ in page["strips"] for run in runs if run.counts]
    assert {run.job.id for run in drawn} == {job.id for job in reader.jobs if job.ran_tests}

    # The lists have a test's state on a GPU family, whatever the branch and config.
    jobs = select(reader.all_jobs, *reader.times, gpu=reader.filters.get("gpu", ""))
    items = reader.api("tests")
    assert (
        numbers([item for item in items if item["test"] == A], "gpu", "runs", "failures").items()
        >= expect(jobs).items()
    )
    columns = "gpu", "runs", "failures", "flakes", "gpu_hours"
    flaky = [item for item in items if item["state"] == "flaky"]
    rows = reader.csv("flaky.csv")
    assert [numbers([row], *columns) for row in rows] == [numbers([item], *columns) for item in flaky]
    page = reader.page("flaky")
    assert [(item.runs, item.failures) for item in page["tests"].rows] == [
        (row["runs"], row["failures"]) for row in flaky
    ]
    wasted = set()
    for item in flaky:
        flakes = Failure.objects.filter(test=item["test"], judgement__cause="flake").values_list("job_id", "recovered")
        flaked = {
            job: recovered for job in jobs for key, recovered in flakes if (key, item["gpu"]) == (job.id, job.gpu)
        }
        failed = {job for job, recovered in flaked.items() if not recovered}
        assert (item["flakes"], item["gpu_hours"]) == (len(flaked), sum(job.gpu_hours for job in failed))
        wasted |= failed
    assert page["gpu_hours"] == sum(job.gpu_hours for job in wasted)
    return len(flaky)


def check_email(client, history, gpu, branch):
    repository, jobs = history
    report = write_report(repository, START.date(), ReportFilter(gpu, branch))
    expected = count(select(jobs, START, at(7), gpu, branch))
    rows = {row.label: row for row in report.tables[0].rows}
    assert int(rows["Jobs"].value) == client.get(rows["Jobs"].path).context["health"].figures.jobs == expected["jobs"]
    used = rows["GPU-hours used"]
    assert float(used.value) == client.get(used.path).context["total"].hours == expected["hours"]
    assert sum(int(row.value) for table in report.tables[1:] for row in table.rows) == expected["failed"]
    for item in (item for section in report.sections for group in section.groups for item in group.items):
        for sentence in re.findall(r"flaked in \d+ of \d+ runs", item.detail):
            assert sentence in text_of(client.get(item.path))


@pytest.mark.django_db
@pytest.mark.parametrize("seed", range(2))
def test_each_figure_equals_a_plain_count_wherever_it_is_shown(client, seed):
    random = Random(seed)
    history = store_history(random, size=30)
    choices = {"gpu": ["mi200", "mi300"], "branch": ["main"], "config": list(LANES)}

    def draw_filters():
        return {name: random.choice(choices[name]) for name in random.sample(sorted(choices), random.randint(1, 2))}

    readers = [
        Reader(client, history, days=[14, 1][seed % 2]),
        Reader(client, history, days=7, last_day=at(6).date(), **draw_filters() if seed % 2 == 0 else {}),
        Reader(client, history, days=random.randint(2, 5), **draw_filters()),
    ]
    flaky_tests = 0
    for reader in readers:
        check_totals(reader)
        check_lanes(reader)
        check_pools(reader)
        check_hosts(reader)
        flaky_tests += check_tests(reader)
    check_email(client, history, *[("", ""), ("mi200", "main")][seed % 2])
    assert flaky_tests

"""Each figure is the same on every page, API route, CSV file and email that shows it, and equals a plain count."""

import csv
import html
import re
from datetime import UTC, datetime, time, timedelta
from random import Random
from urllib.parse import urlencode

import pytest

from hud.ci.models import Failure, Job, Lane
from hud.core.analysis.formatting import duration_text, percent_text
from hud.core.analysis.grouping import group_by
from hud.mail.models import ReportFilter
from hud.mail.services.report.builder import write_report
from tests.site.drawn_histories import DISPUTED, LANES, POD, at, count, count_runs, median_of, select, store_history
from tests.support.pages import text_of
from tests.support.routes import routes
from tests.support.scenes import START, A

DAY = timedelta(days=1)
COUNT_LINK = re.compile(r'<a [^>]*href="([^"]*/jobs\?[^"]*)"[^>]*>\s*(\d+)\b')
WITHOUT_SHARED_FIGURES = {
    "changes",
    "compare-tests.csv",
    "images",
    "lanes/*/changes",
    "lanes/*/timings",
    "nightlies",
    "parity.csv",
    "planner/*.csv",
    "run/*/shards.csv",
    "utilization/unused",
}
"""Lists and predictions that only their own page shows. Any other CSV file or API route with a period needs a check."""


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
        self.jobs_of_runs = select(self.all_jobs, *self.times, **filters, time="run_at")
        self.routes = set()

    def get(self, page, **query):
        response = self.client.get(f"/repos/{self.repository.full_name}/{page}?{urlencode(self.query | query)}")
        return self.checked(response)

    def checked(self, response):
        assert response.status_code == 200
        self.routes.add(response.resolver_match.route)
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
        answer = self.checked(self.client.get(url, self.api_times | self.filters | query)).json()
        return answer.get("items", answer)


def figures(row):
    """Read a `FigureRow`, or one from the API or a CSV file."""
    row = row if isinstance(row, dict) else vars(row)
    names = {"jobs": "jobs", "decided": "decided_jobs", "failed": "failures", "hours": "gpu_hours"}
    names["queue"] = "queue_median_seconds"
    return {name: float(row[column] or 0) for name, column in names.items()}


def numbers(rows, key, *columns):
    rows = [row if isinstance(row, dict) else vars(row) for row in rows]
    return {str(row[key]): tuple(float(row[column] or 0) for column in columns) for row in rows}


def total(rows, *columns):
    return tuple(sum(float(row[column] or 0) for row in rows) for column in columns)


def check_totals(reader):
    expected = count(reader.jobs)
    health = reader.page("health")["health"]
    assert (health.figures.jobs, health.figures.decided, health.figures.failed) == tuple(expected.values())[:3]
    assert sum(health.failed.values()) == expected["failed"]
    assert (health.figures.queue.median or 0) == expected["queue"]
    assert (health.time_to_result.median or 0) == median_of(job.result_seconds for job in reader.jobs_of_runs)
    listed = reader.page("jobs")
    assert (listed["jobs"].count, listed["failures"]) == (expected["jobs"], expected["failed"])


def check_utilization(reader):
    page = reader.page("utilization")
    assert page["total"].hours == count(reader.jobs)["hours"]
    assert sum(row.time.hours for row in page["lanes"].rows) == page["total"].hours
    keys = {"pool": lambda job: job.pool or "", "gpu": lambda job: job.gpu, "day": lambda job: str(job.at.date())}
    for by, key in keys.items():
        expected = {name: count(jobs)["hours"] for name, jobs in group_by(reader.jobs, key).items()}
        from_api = {row["name"] or "": row["gpu_hours"] for row in reader.api("utilization", by=by)}
        from_csv = {row[by]: float(row["gpu_hours"]) for row in reader.csv("utilization.csv", by=by)}
        assert nonzero(from_api) == nonzero(from_csv) == nonzero(expected)
    assert sum(row.time.hours for row in page["pools"].rows) == page["total"].hours


def nonzero(values):
    return {key: value for key, value in values.items() if value}


def lane_totals(jobs):
    _, decided, failed, hours, _ = count(jobs).values()
    return decided - failed, failed, hours


def check_lanes(reader):
    columns = "passed_jobs", "failed_jobs", "gpu_hours"
    lanes = {(lane.config, bool(lane.mode)): str(lane.pk) for lane in Lane.objects.all()}

    def lane_of(job):
        return lanes[job.config, job.verifies]

    def check(tables, column, key, jobs=reader.jobs):
        expected = {name: lane_totals(group) for name, group in group_by(jobs, key).items()}
        for rows in tables:
            assert {name: row for name, row in numbers(rows, column, *columns).items() if any(row)} == {
                name: row for name, row in expected.items() if any(row)
            }

    page = reader.page("lanes")
    check((page["lanes"].rows, reader.api("lanes"), reader.csv("lanes/lanes.csv")), "id", lane_of)
    configs = page["configs"].rows, reader.api("configs"), reader.csv("lanes/configs.csv")
    check(configs, "config", lambda job: job.config)
    for rows in (reader.api("configs/days"), reader.csv("lanes/days.csv")):
        assert total(rows, *columns) == lane_totals(reader.jobs)
    for lane in {lane_of(job) for job in reader.jobs[:1]}:
        jobs = [job for job in reader.jobs if lane_of(job) == lane]
        page = reader.page("lane", id=lane)
        check([[page["summary"]]], "id", lane_of, jobs)
        days = reader.api(f"lanes/{lane}/days"), reader.csv("lane/days.csv", id=lane)
        check(days, "day", lambda job: str(job.at.date()), jobs)
        # Each job has a run of its own.
        runs = [job for job in reader.jobs_of_runs if lane_of(job) == lane]
        expected = {str(job.id): (lane_totals([job])[1], job.gpu_hours * 3600, job.result_seconds or 0) for job in runs}
        for rows in (reader.api(f"lanes/{lane}/runs"), reader.csv("lane/runs.csv", id=lane)):
            assert numbers(rows, "run_id", "failed", "gpu_seconds", "result_seconds") == expected
        assert (page["summary"].result_seconds or 0) == median_of(job.result_seconds for job in runs)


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
        check_days_and_timeline(reader, "pool", name, [job for job in reader.jobs if job.pool == name])


def check_days_and_timeline(reader, subject, name, jobs):
    by_day = {day: count(group) for day, group in group_by(jobs, lambda job: str(job.at.date())).items()}
    assert {row["day"]: figures(row) for row in reader.csv(f"{subject}.csv", name=name)} == by_day
    # A timeline also has the earlier jobs that still ran in the period.
    drawn = {item["job"] for item in reader.api(f"{subject}s/timeline", name=name)}
    assert drawn & {job.id for job in reader.jobs} == {job.id for job in jobs if not job.backwards}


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
        check_days_and_timeline(reader, "host", name, [job for job in reader.jobs if job.host == name])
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
    history = {item["job"]: item["outcome"] != "passed" for item in reader.api("tests/history", test=A)}
    assert (
        history.items() >= {job.id: any(count_runs([job], job.gpu)[1:]) for job in reader.jobs if job.ran_tests}.items()
    )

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


def check_errors(reader):
    errors = [(error, job) for job in reader.jobs for error in job.errors]
    expected = {
        signature: (len(seen), sum(not error.recovered for error, _ in seen))
        for signature, seen in group_by(errors, lambda pair: pair[0].signature).items()
    }
    rows = [row._asdict() for row in reader.page("failures")["signatures"].rows]
    items = reader.api("errors")
    assert (
        numbers(rows, "text", "jobs", "failed_jobs") == numbers(items, "signature", "jobs", "failed_jobs") == expected
    )
    for item in items[:1]:
        page = reader.page(f"failures/{item['digest']}")
        assert page["distribution"].jobs == len(reader.api(f"errors/{item['digest']}")) == item["jobs"]


def incident_cost(incident_id, jobs):
    """Return the number of these jobs that an incident failed, and their GPU-hours."""
    failures = Failure.objects.filter(judgement__incident=incident_id, recovered=False)
    failed = set(failures.values_list("job_id", flat=True))
    hit = [job for job in jobs if job.id in failed]
    return len(hit), sum(job.gpu_hours for job in hit)


def check_incidents(reader):
    """Triage counts within its period and GPU family. The other pages say that they count from first to last seen."""
    in_period = select(reader.all_jobs, *reader.times, gpu=reader.filters.get("gpu", ""))
    page = reader.page("")
    for row in (*page["incidents"].rows, *page["flaky"], *page["resolved"]):
        assert (row.cost.failed_jobs, row.cost.gpu_hours) == incident_cost(row.incident.pk, in_period)
    items = reader.api("incidents")
    expected = {str(item["id"]): incident_cost(item["id"], reader.all_jobs) for item in items}
    assert numbers(items, "id", "failed_job_count", "gpu_hours") == expected
    summaries = [row.summary for row in reader.page("incidents")["incidents"].rows]
    assert {str(item.incident.pk): (item.failed_job_count, item.gpu_hours) for item in summaries} == expected
    for key in list(expected)[:1]:
        summary = reader.page(f"incidents/{key}")["summary"]
        item = reader.api(f"incidents/{key}")
        assert (summary.failed_job_count, summary.gpu_hours) == expected[key]
        assert (item["failed_job_count"], item["gpu_hours"]) == expected[key]
    return len(items)


def check_comparison(reader):
    """Both sides are the reader's selection."""
    since, until = (time.isoformat() for time in reader.times)
    sides = {"a_since": since, "a_until": until, "b_since": since, "b_until": until}
    runs = reader.jobs_of_runs
    counts = count(runs)
    costs = [job.gpu_hours for job in runs if job.result_seconds and job.gpu]
    expected = {
        "result_seconds": median_of(job.result_seconds for job in runs),
        "failure_rate": counts["failed"] / (counts["decided"] or 1),
        "gpu_hours": sum(costs) / (len(costs) or 1),
    }
    differences = reader.page("compare", **sides)["comparison"].differences
    for values in (
        {item.measure: item.b.value for item in differences},
        {item["measure"]: item["b"]["value"] for item in reader.api("comparison", **sides)["differences"]},
        {row["measure"]: float(row["b_value"]) for row in reader.csv("compare.csv", **sides)},
    ):
        assert {name: values.get(name, 0) for name in expected} == pytest.approx(expected, abs=1e-3)


def check_email(client, history, gpu, branch):
    repository, jobs = history
    report = write_report(repository, START.date(), ReportFilter(gpu, branch))
    expected = count(select(jobs, START, at(7), gpu, branch))
    rows = {row.label: row for row in (*report.numbers, *report.tables[0].rows)}
    assert int(rows["Jobs"].value) == client.get(rows["Jobs"].path).context["health"].figures.jobs == expected["jobs"]
    assert rows["Queue time, median"].value == duration_text(expected["queue"])
    assert rows["Failure rate"].value == percent_text(expected["failed"] / expected["decided"])
    runs = select(jobs, START, at(7), gpu, branch, time="run_at")
    assert rows["Time to result, median"].value == duration_text(median_of(job.result_seconds for job in runs))
    used = rows["GPU-hours used"]
    assert float(used.value) == client.get(used.path).context["total"].hours == expected["hours"]
    assert sum(int(row.value) for table in report.tables[1:] for row in table.rows) == expected["failed"]
    in_week = select(jobs, START, at(7), gpu, branch)
    in_failed = rows["GPU-hours in failed jobs"]
    failed_ids = set(Job.objects.filter(failed=True).values_list("id", flat=True))
    hours_in_failed = sum(job.gpu_hours for job in in_week if job.id in failed_ids)
    assert float(in_failed.value) == client.get(in_failed.path).context["failed_gpu_hours"] == hours_in_failed
    listed = (item for section in report.sections for group in section.groups for item in group.items)
    for item in (*report.fixes, *listed):
        for rate in re.findall(r"([\d.]+%) of runs", item.detail):
            assert rate in text_of(client.get(item.path))
        for failed, hours in re.findall(r"(\d+) failed jobs? · ([\d.]+) GPU-hours", item.detail):
            assert (int(failed), float(hours)) == incident_cost(int(item.path.rpartition("/")[2]), in_week)


def routes_with_figures(client):
    """Return every CSV file, and every API route that takes a period, relative to a repository."""
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    with_period = {
        path
        for path, methods in paths.items()
        if any(parameter["name"] == "since" for parameter in methods.get("get", {}).get("parameters", ()))
    }
    return set(map(short_name, with_period | {route.pattern for route in routes() if route.pattern.endswith(".csv")}))


def short_name(route):
    """Drop the repository and the parameters' names from a route of Django's or a path of OpenAPI's."""
    return re.sub(r"<.*?>|{.*?}", "*", route).partition("*/*/")[2]


@pytest.mark.django_db
@pytest.mark.slow
def test_each_figure_equals_a_plain_count_wherever_it_is_shown(client, github):
    random = Random(0)
    history = store_history(random, size=30)
    choices = {"gpu": ["mi200", "mi300"], "branch": ["main"], "config": list(LANES)}

    def draw_filters():
        return {name: random.choice(choices[name]) for name in random.sample(sorted(choices), random.randint(1, 2))}

    readers = [
        Reader(client, history, days=14),
        Reader(client, history, days=1),
        Reader(client, history, days=7, last_day=at(6).date(), **draw_filters()),
        Reader(client, history, days=random.randint(2, 5), **draw_filters()),
    ]
    flaky_tests = incidents = 0
    for reader in readers:
        check_totals(reader)
        check_utilization(reader)
        check_lanes(reader)
        check_pools(reader)
        check_hosts(reader)
        check_errors(reader)
        check_comparison(reader)
        flaky_tests += check_tests(reader)
        incidents += check_incidents(reader)
    check_email(client, history, "", "")
    check_email(client, history, "mi200", "main")
    assert flaky_tests
    assert incidents
    checked = {short_name(route) for reader in readers for route in reader.routes}
    assert routes_with_figures(client) - checked - WITHOUT_SHARED_FIGURES == set()

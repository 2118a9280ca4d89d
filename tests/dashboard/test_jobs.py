import pytest

from hud.ci.models import Failure
from hud.dashboard.views.log_lines import parse_line
from hud.simulator.formats import Case, Sample, job_log, usage_log, zip_archive
from tests.support.histories import add_report, add_shard, report_zip, trunk_run
from tests.support.pages import text_of

REPO = "/repos/example/torch"
A = "test_nn.py::TestNN::test_a"
B = "test_nn.py::TestNN::test_b"


def add_failed(world, *lines, hours=3, **options):
    return add_shard(world, trunk_run(world, hours), conclusion="failure", log=job_log(*lines, exit_code=1), **options)


def test_failed_tests_that_the_log_does_not_name_are_counted_above_the_list(world, sync, client):
    job = add_failed(world, f"FAILED {A} - KeyError: 'x'", "===== 68 failed, 2 passed in 12.00s =====")
    sync()
    text = text_of(client.get(f"/example/torch/job/{job.id}"))
    assert "2 failures The test runner counted 67 more failed tests than are listed here." in text


def test_a_job_shows_its_failed_and_flaky_tests_and_what_could_not_be_read(world, sync, client):
    job = add_failed(world, f"FAILED {A} - KeyError: 'x'")
    add_report(world, job, Case(A, "failed", message="KeyError: 'x'"), Case(B, reruns=1, message="OSError: busy"))
    add_report(world, job, kind="logs", content=b"PK\x03\x04 broken")
    sync()
    text = text_of(client.get(f"/example/torch/job/{job.id}"))
    assert f"{A} KeyError: 'x'" in text
    assert f"1 flaky test failed, then passed on a retry ↻{B} OSError: busy" in text.replace("↻ ", "↻")
    assert "logs-runattempt1" in text


@pytest.mark.parametrize(
    ("samples", "said", "charted"),
    [
        (None, "Not monitored", False),
        ([Sample(error="boom")], "The monitor failed", False),
        ([Sample(cpu=20)], "No GPU data", True),
        ([Sample(gpus=[40]), Sample(gpus=[80])], "The job's GPU averaged 60%", True),
    ],
)
def test_missing_utilization_is_never_shown_as_zero(world, sync, client, samples, said, charted):
    job = add_shard(world, trunk_run(world))
    if samples:
        add_report(world, job, kind="logs", content=zip_archive({"usage_log.txt": usage_log(job.started_at, samples)}))
    sync()
    response = client.get(f"/example/torch/job/{job.id}")
    assert (said in text_of(response), 'class="chart"' in response.text) == (True, charted)


def test_reports_that_name_no_job_show_on_the_run(world, sync, client):
    run = trunk_run(world)
    world.add_job(run)
    world.add_artifact(run, "junit", report_zip(A, Case(B, "failed", message="KeyError: 'x'")))
    sync()
    assert "1 failed, 1 passed" in text_of(client.get(f"/example/torch/run/{run.id}"))


def test_the_log_opens_at_the_failure_and_holds_only_the_lines_near_it(world, sync, client):
    job = add_failed(world, *(f"before {n}" for n in range(3000)), "\x1b[31mKeyError: 'x'\x1b[0m")
    sync()
    page = f"/example/torch/job/{job.id}/log"
    markup = client.get(page).text
    assert f'failing target" id="L{Failure.objects.get().line}"' in " ".join(markup.split())
    assert '<span class="ansi-1">KeyError: &#x27;x&#x27;</span>' in markup
    assert ("before 2999" in markup, "before 17<" in markup) == (True, False)
    assert "1 line with “BEFORE 1234”" in text_of(client.get(page, {"find": "BEFORE 1234"}))
    assert client.get(page, {"find": "BEFORE 1234"}).text.count("<mark>before 1234</mark>") == 2
    assert f'data-opening="L{Failure.objects.get().excerpt_first}"' in markup
    assert "before 17<" in client.get(page, {"line": 20}).text
    assert b"before 17\n" in b"".join(client.get(f"{page}.txt").streaming_content)


@pytest.mark.parametrize("query", ["line=0", "line=99999999", "line=x", "first=9&last=2", "line=" + "9" * 40])
def test_the_log_survives_any_line_number(world, sync, client, query):
    job = add_failed(world, "KeyError: 'x'")
    sync()
    assert "Log of" in text_of(client.get(f"/example/torch/job/{job.id}/log?{query}"))


def test_escape_codes_cannot_add_links_or_markup():
    line = parse_line(1, "\x1b]8;;javascript:alert(1)\x1b\\<b>click</b>\x1b]8;;\x1b\\ \x1b[38;2;255;0;0mred\x07")
    assert line.html == '&lt;b&gt;click&lt;/b&gt; <span class="ansi-1">red</span>'


def test_a_signature_gathers_its_jobs_and_is_found_by_its_words(world, sync, client):
    for hours, host in ((9, "host-a"), (6, "host-a"), (3, "host-b")):
        add_failed(
            world, f"Memory access fault by GPU node-{hours} on address 0x7f00{hours}000", hours=hours, runner=host
        )
    add_failed(world, "KeyError: 'x'", hours=2)
    sync()
    assert "1 distinct error with “FAULT memory” in 3 jobs" in text_of(
        client.get(f"{REPO}/failures", {"q": "FAULT memory"})
    )
    text = text_of(client.get(f"{REPO}/failures/{Failure.objects.filter(kind='gpu_fault').first().digest}"))
    assert "Seen in 3 jobs over 14 days · 2 hosts" in text
    assert "host-a 2 jobs" in text


def test_search_goes_straight_to_a_single_hit(world, sync, client):
    job = add_failed(world, "KeyError: 'x'", runner="rack-17")
    add_report(world, job, A)
    sync()
    expected = {
        job.run.commit.sha[:9]: f"/example/torch/commit/{job.run.commit.sha}",
        f"https://github.com/example/torch/actions/runs/{job.run.id}/job/{job.id}?pr=1": f"/example/torch/job/{job.id}",
        "RACK-17": f"{REPO}/host?name=rack-17",
        f"test/{A}": f"{REPO}/test?id=test_nn.py%3A%3ATestNN%3A%3Atest_a",
        "keyerror": f"{REPO}/failures/{Failure.objects.get().digest}",
    }
    assert {phrase: client.get("/search", {"q": phrase}).get("Location") for phrase in expected} == expected


def test_find_marks_its_phrase_and_keeps_the_rest_as_text():
    line = parse_line(1, "<A.b> axb \x1b[31ma.B\x1b[0m", "a.b")
    assert line.html == '&lt;<mark>A.b</mark>&gt; axb <span class="ansi-1"><mark>a.B</mark></span>'


def test_a_job_without_a_cause_shows_how_its_log_ends(world, sync, client):
    log = job_log(*(f"copied part {number}." for number in range(60)))
    silent = add_shard(world, trunk_run(world, 5), conclusion="failure", log=log)
    explained = add_failed(world, "KeyError: 'x'")
    sync()
    text = text_of(client.get(f"/example/torch/job/{silent.id}"))
    assert ("End of the log" in text, "copied part 59." in text, "copied part 5." in text) == (True, True, False)
    assert "End of the" not in text_of(client.get(f"/example/torch/job/{explained.id}"))

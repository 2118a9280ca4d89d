import io

from ingest.parsers.logs.passing import MAX_FINGERPRINTS, read_passing_log
from tests.ingest.logs.samples import TEST, failed_job, failing_session, job, progress, read, step, then_passing


def read_passing(text):
    return read_passing_log(io.BytesIO(text.encode()))


def test_a_stated_cause_beats_later_counts_frames_and_wrappers():
    log = failed_job(
        progress(30),
        "tiles.cfg: the key 'warp' is missing",
        "    at load (tiles.js:3:1)",
        "12 checks, 1 failure",
        "make: *** [check] Error 1",
    )

    [failure] = read(log).failures

    assert (failure.text, failure.rule, failure.generic) == ("tiles.cfg: the key 'warp' is missing", "scorer", False)


def test_usage_text_is_not_the_complaint():
    log = failed_job("Unknown switch -z", "Usage: tiles [options]", "  --strict  fail if a tile is missing or invalid")

    assert read(log).failures[0].text == "Unknown switch -z"


def test_a_last_line_that_states_no_cause_is_generic():
    [failure] = read(failed_job(progress(3), "tiles/a.js")).failures

    assert (failure.text, failure.generic) == ("tiles/a.js", True)


def test_lines_that_passing_jobs_print_too_are_passed_over():
    noise = "metrics upload failed: cannot reach 10.0.0.{0} after {0}s\nOSError: no credentials in /tmp/run{0}"
    log = failed_job("the tile table differs", noise.format(7))
    _, baseline = read_passing(job(step("ci/test.sh", noise.format(21))))

    assert read(log).failures[0].text.startswith("OSError")
    assert read(log, baseline=baseline).failures[0].text == "the tile table differs"


def test_a_passing_log_gives_flakes_and_environment_but_never_failures():
    log = failed_job("  Name:    gfx90a", then_passing(TEST, failing_session(TEST, "OSError: busy")), "KeyError: 'w'")

    explanation, _ = read_passing(log)

    assert not explanation.failures
    assert [(failure.test, failure.signature) for failure in explanation.flaky] == [(TEST, "OSError: busy")]
    assert explanation.environment.gfx == "gfx90a"


def test_fingerprints_are_bounded_and_the_same_in_every_process():
    names = ("".join(chr(103 + int(digit)) for digit in str(number)) for number in range(MAX_FINGERPRINTS + 50))

    assert len(read_passing("\n".join(f"cannot open {name}" for name in names))[1]) == MAX_FINGERPRINTS
    assert read_passing("cannot open tile 7")[1] == {3351719768}

import shlex
from datetime import timedelta

from hud.maintenance.analysis import burn_in_label, burn_in_script
from hud.triage.analysis.burn_in import BurnInJob, judge_burn_in
from tests.support.clock import NOW


def judged(tests, needed, *jobs):
    """A job is the letters of the tests that passed in it, or `!` if it failed."""
    finished = [BurnInJob(key, NOW + timedelta(hours=key), job == "!", job) for key, job in enumerate(jobs)]
    return judge_burn_in(tests, needed, reversed(finished))


def test_every_test_needs_its_passes_in_whichever_jobs():
    assert judged("ab", 2, "a", "a", "a", "b", "c").text == "Burn-in: 1 of 2 clean runs of 2 tests."
    assert judged("ab", 2, "a", "ab", "b", "ab").passed_at == NOW + timedelta(hours=2)


def test_a_failed_job_starts_the_count_again_even_after_enough_passes():
    progress = judged("a", 2, "a", "a", "!", "a")
    assert (progress.passed_at, progress.text) == (None, "Burn-in: 1 of 2 clean runs of 1 test, after 1 failed job.")


def test_without_tests_whole_jobs_count():
    assert judged([], 2, "", "").text == "Burn-in passed: 2 clean runs."


def test_names_stay_arguments_in_the_commands():
    script = burn_in_script("o/r", "rack 7", ["a.py::T::test_x[$(reboot)]"], {"a.py": "test/a.py"}, 3)
    words = shlex.split(script.replace("\\\n", ""))
    assert words[words.index("--") + 1] == "test/a.py::T::test_x[$(reboot)]"
    assert "'--host=rack 7'" in script
    assert "pytest" not in burn_in_script("o/r", "h", ["Suite::Case"], {}, 3)
    assert burn_in_label("rack 7, left") == "burn-in-rack-7-left"

import pytest

from hud.triage.analysis.test_states import Occurrence, assess_test_state
from tests.triage.analysis.stories import hour


def runs(*counts):
    return {hour(24 * day).date(): count for day, count in enumerate(counts)}


def failures(cause, *days, **fields):
    return [Occurrence(key, hour(24 * day + 1), f"commit{key}", cause, **fields) for key, day in enumerate(days)]


def test_a_flaky_test_has_a_rate_an_interval_and_a_cost():
    flakes = failures("flake", 0, 1, 2, 3, 3)
    flakes[0] = Occurrence(9, hour(2), "head", "flake", pull=7, failed_job=True, gpu_hours=2.5)
    assessment = assess_test_state(flakes, runs(25, 25, 25, 25))
    assert (assessment.state, assessment.reason, assessment.flake_rate) == (
        "flaky",
        "Flaked in 5 of 100 runs.",
        0.05,
    )
    assert assessment.interval == pytest.approx((0.0215, 0.1118), abs=1e-4)
    assert (assessment.gpu_hours, assessment.pulls, assessment.began_at) == (2.5, [7], None)


@pytest.mark.parametrize(
    ("occurrences", "state"),
    [
        (failures("flake", 1), "healthy"),
        (failures("flake", 1, 1, pull=7), "healthy"),
        (failures("regression", 0, 0, 1), "healthy"),
        (failures("regression", 1, 1, unfixed=True), "healthy"),
        (failures("regression", 1, 1, 1, unfixed=True), "broken"),
        (failures("host", 0, 1, 1, machine="a"), "host_specific"),
        (failures("change", 0, 1, 1), "healthy"),
    ],
)
def test_what_it_takes_to_leave_healthy(occurrences, state):
    assert assess_test_state(occurrences, runs(10, 10)).state == state


def test_a_flake_began_only_if_enough_runs_before_it_were_clean():
    flakes = failures("flake", 1, 1, 1, 2, 2, 2)
    assert assess_test_state(flakes, runs(60, 10, 10)).began_at == hour(25)
    assert assess_test_state(flakes, runs(10, 10, 10)).began_at is None


def test_the_rarer_a_flake_the_more_clean_runs_it_takes_to_clear():
    frequent = failures("flake", *[0] * 10)
    rare = failures("flake", 0, 0)
    assert [assess_test_state(frequent, runs(20, clean)).state for clean in (19, 20)] == ["flaky", "healthy"]
    assert [assess_test_state(rare, runs(20, clean)).stopped for clean in (100, 400)] == [False, True]


def test_without_reported_passes_there_is_no_rate():
    assessment = assess_test_state(failures("flake", 0, 1), runs(1, 1))
    assert (assessment.state, assessment.flake_rate, assessment.interval) == ("flaky", None, None)

"""Cases on either side of the thresholds that no other test pins. `stories` explains the marks."""

from datetime import timedelta

import pytest

from hud.core.analysis.grouping import split_at_gaps
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import evidence_span
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.incidents import IncidentKind, IncidentMember, ProblemKey, outage_incidents
from tests.triage.analysis.fleets import NO_IMAGE, Fleet
from tests.triage.analysis.stories import START, Story, hour

DAY = timedelta(days=1)
TWO_FLAKES_IN_50_RUNS = "." * 10 + "F" + "." * 30 + "F" + "." * 8
NO_CAUSE = {"test": None, "digest": "exit code", "kind": "other", "generic": True}


def test_evidence_reaches_from_14_days_before_the_jobs_day_to_7_days_after_it():
    assert evidence_span(hour(15)) == (START - 14 * DAY, START + DAY + 7 * DAY)


@pytest.mark.parametrize(("age", "days_back"), [(45, 48), (46, 14)])
def test_evidence_reaches_back_to_a_merge_base_of_up_to_45_days(age, days_back):
    assert evidence_span(START, base_at=START - age * DAY).since == START - days_back * DAY


@pytest.mark.parametrize(("marks", "roams"), [("FF", False), ("FFF", True)])
def test_a_crash_roams_once_it_has_hit_three_other_tests_on_trunk(marks, roams):
    story = Story(marks, kind="crash")
    for position, other in story.runs.items():
        other.test = f"test_{position}"
    failure = story.pull(5)
    case = TriageCase(failure, FailureHistory([failure], [], {"main": story.line}), list(story.runs.values()))
    assert bool(case.roaming) == roams


@pytest.mark.parametrize(("marks", "verdict"), [("FF", "flaky"), ("FFF", "new")])
def test_a_flake_excuses_repeats_until_their_probability_is_under_1_percent(marks, verdict):
    # The rate is at most 13.5%, so two in a row have a probability of 1.8%.
    story = Story(TWO_FLAKES_IN_50_RUNS)
    assert story.verdict(story.pull(49, marks)) == verdict


@pytest.mark.parametrize(("marks", "verdict"), [("FF", "flaky"), ("FFF", "new")])
def test_a_flake_that_trunk_never_runs_is_assumed_to_fail_one_job_in_five(marks, verdict):
    story = Story()
    story.pull(1, "r", number=2)
    story.pull(2, "r", number=3)
    assert story.verdict(story.pull(5, marks)) == verdict


@pytest.mark.parametrize(("streak", "cause"), [("FF", "flake"), ("FFF", "regression")])
def test_a_flaky_tests_streak_is_a_regression_when_its_probability_is_under_one_in_a_thousand(streak, cause):
    # Two in a row have a probability of 0.29%, and three of 0.023%.
    story = Story(TWO_FLAKES_IN_50_RUNS + streak)
    assert story.judge(story.runs[50]).cause == cause


def fleet_with_failures(jobs_each, of_others, of_suspect):
    """Six hosts run the same jobs on one day. Each fails its first so many, with no cause named."""
    fleet = Fleet()
    for host in "abcdef":
        for number in range(jobs_each):
            fails = number < (of_suspect if host == "a" else of_others)
            fleet.run(number * 23 / jobs_each, host, NO_CAUSE if fails else None)
    return fleet


@pytest.mark.parametrize(("failures", "suspects"), [(76, set()), (84, {"a"})])
def test_a_host_must_fail_twice_as_often_as_expected_however_significant_less_is(failures, suspects):
    assert set(fleet_with_failures(400, of_others=40, of_suspect=failures).suspects()) == suspects


@pytest.mark.parametrize(("failures", "suspects"), [(6, set()), (7, {"a"})])
def test_a_hosts_excess_must_be_significant_at_a_false_discovery_rate_of_5_percent(failures, suspects):
    # Six failures have a p-value of 0.015, and the lowest of six hosts' must be under 0.05 / 6.
    assert set(fleet_with_failures(24, of_others=2, of_suspect=failures).suspects()) == suspects


@pytest.mark.parametrize(("marks", "is_specific"), [("F-F-F-F", False), ("F-F-F-F-F", True)])
def test_an_error_is_specific_to_a_host_when_its_corrected_p_value_is_under_1_percent(marks, is_specific):
    # Against five passes on the other host, four failures give 1.6% and five 0.8%.
    story = Story(marks, host="a")
    story.trunk("-.-.-.-.-.", host="b")
    assert (story.judge(story.runs[0]).cause == "host") == is_specific


@pytest.mark.parametrize(("hours_apart", "is_outage"), [(3, True), (4, False)])
def test_failures_within_three_hours_of_each_other_are_an_outage(hours_apart, is_outage):
    story = Story(kind="network")
    for number in (2, 3):
        story.pull(0, number=number, hours=1)
    assert (story.verdict(story.pull(0, hours=1 + hours_apart)) == "infra") == is_outage


@pytest.mark.parametrize(("lull", "groups"), [(12, 1), (13, 2)])
def test_infrastructure_failures_more_than_12_hours_apart_never_share_an_incident(lull, groups):
    gap = ProblemKey(IncidentKind.INFRA, "service").gap
    assert len(split_at_gaps([hour(0), hour(lull)], lambda at: at, gap)) == groups


@pytest.mark.parametrize(("hosts", "incidents"), [("ab", 0), ("abc", 1)])
def test_an_outage_is_an_incident_from_its_third_job(hosts, incidents):
    fleet = Fleet().rounds([0], hosts, dict.fromkeys(hosts, NO_IMAGE))
    members = [IncidentMember(job, job.at) for job in fleet.jobs]
    assert len(outage_incidents(members, lambda since, until: [], hour(1))) == incidents

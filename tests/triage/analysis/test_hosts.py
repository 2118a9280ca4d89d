from random import Random

import pytest

from hud.triage.analysis.fleet import machine_names, machine_workloads
from hud.triage.analysis.hosts import review_fleet
from hud.triage.analysis.stats import benjamini_hochberg, fisher_p_value, poisson_binomial_tail, wilson_interval
from tests.triage.analysis.fleets import FULL_DISK, HANG, NO_IMAGE, Fleet, random_fleet

HOSTS = list("abcdef")


def test_the_statistics_match_values_computed_independently():
    assert wilson_interval(5, 100) == pytest.approx((0.02154, 0.11175), abs=1e-5)
    assert poisson_binomial_tail(2, [0.5, 0.2, 0.1]) == pytest.approx(0.15)
    assert fisher_p_value(3, 3, 0, 3) == pytest.approx(1 / 20)
    assert benjamini_hochberg({"a": 0.02, "b": 0.024, "c": 0.2, "d": 0.9}, 0.05) == {"a", "b"}


@pytest.mark.slow
def test_a_healthy_fleet_of_40_hosts_is_accused_in_at_most_2_percent_of_trials():
    assert sum(bool(random_fleet(Random(seed)).suspects()) for seed in range(50)) <= 1


def test_a_host_that_kills_half_its_jobs_without_naming_a_cause_is_found():
    assert all(set(random_fleet(Random(seed), killer=0.5).suspects()) == {"host0"} for seed in range(5))


def test_the_expected_failures_follow_from_what_others_did_in_the_same_lane_and_day():
    fleet = Fleet().rounds(range(3), "ab", {"b": HANG}).rounds(range(4), "c", lane=2)
    loads = machine_workloads(fleet.jobs, machine_names(fleet.jobs))
    assert {name: load.expected for name, load in loads.items()} == {"a": 3 * 3.5 / 4, "b": 3 * 0.5 / 4}


def test_a_host_that_alone_runs_a_broken_shard_is_not_accused():
    fleet = Fleet().rounds(range(40), HOSTS, shard=1).rounds(range(40), "z", {"z": HANG}, shard=2)
    assert fleet.suspects() == {}


def test_an_error_confined_to_a_host_is_put_down_to_it_and_its_other_failures_are_not():
    fleet = Fleet().rounds(range(0, 60, 10), HOSTS, {"a": HANG}).rounds(range(1, 60), HOSTS)
    fleet.run(5, "a", {"test": "test_y", "digest": "own"})
    [finding] = review_fleet(fleet.jobs, fleet.failures)
    assert (finding.name, [item.digest for item in finding.blamed]) == ("a", ["hang"] * 6)


def test_an_outage_accuses_nobody_not_even_the_host_that_took_most_of_its_jobs():
    fleet = Fleet().rounds(range(20), HOSTS).rounds(range(20, 23), HOSTS, dict.fromkeys(HOSTS, NO_IMAGE))
    fleet.rounds([20 + step / 10 for step in range(20)], "a", {"a": NO_IMAGE}).rounds(range(23, 40), HOSTS)
    assert fleet.suspects() == {}


def test_an_earlier_outage_does_not_delay_the_set_up_alarm():
    fleet = Fleet().rounds(range(3), HOSTS, dict.fromkeys(HOSTS, NO_IMAGE)).rounds(range(3, 20), HOSTS)
    assert fleet.rounds(range(20, 23), HOSTS, {"a": FULL_DISK}).suspects() == {
        "a": "failed 3 jobs in a row in set-up, 2 Mar"
    }


def test_a_host_that_alone_cannot_reach_the_registry_is_accused():
    fleet = Fleet().rounds(range(9), HOSTS).rounds(range(9, 12), HOSTS, {"a": NO_IMAGE})
    assert fleet.suspects() == {"a": "failed 3 jobs in a row in set-up, 2 Mar"}


@pytest.mark.parametrize("options", [{"from_fork": True}, {"author": "kim"}, {"pull": 7}])
def test_neither_unknown_forks_nor_one_author_nor_one_pull_request_can_make_a_host_suspect(options):
    fleet = Fleet().rounds(range(30), HOSTS)
    for hours in range(30, 45):
        fleet.run(hours, "a", FULL_DISK, **{"origin": "pull", "pull": hours, **options})
    assert fleet.rounds(range(30, 45), HOSTS[1:]).suspects() == {}


def test_gpus_seen_together_are_one_machine_unless_only_a_fork_says_so():
    fleet = Fleet()
    for uuids in (["GPU-3"], ["GPU-2", "GPU-3"], ["GPU-1", "GPU-2"], ["GPU-9"]):
        fleet.run(0, None, gpu_uuids=uuids)
    fleet.run(0, None, gpu_uuids=["GPU-1", "GPU-9"], from_fork=True)
    assert [machine_names(fleet.jobs)[key] for key in (1, 2, 3, 4)] == ["GPU-1", "GPU-1", "GPU-1", "GPU-9"]


def test_a_bad_gpu_is_followed_across_pods_and_not_held_against_its_pool():
    fleet = Fleet()
    for at in range(12):
        for card in range(6):
            fleet.run(at, None, HANG if card == 4 else None, gpu_uuids=[f"GPU-{card}"], pool=f"pool{card % 2}")
    assert set(fleet.suspects()) == {"GPU-4"}


def test_a_pool_is_not_blamed_for_a_regression_that_began_when_the_lane_moved_to_it():
    fleet = (
        Fleet().rounds(range(12), [None] * 3, pool="old").rounds(range(12, 24), [None] * 3, {None: HANG}, pool="new")
    )
    assert fleet.suspects() == {}

"""What happens in the demo. A story is a function that adds events and job hooks to the CI before it is played."""

from hud.simulator.demo.stories import (
    flakes,
    fleet_changes,
    gaps,
    infrastructure,
    nightlies,
    noise,
    pulls,
    regressions,
    releases,
    routine,
    waivers,
)

# Order matters: a job that one story cuts short is not shown to the later ones.
STORIES = (
    # What every job gets.
    routine.trunk_commits,
    routine.scheduled_runs,
    routine.ordinary_pull_requests,
    routine.monitoring,
    fleet_changes.move_to_mi250,
    fleet_changes.silent_host,
    fleet_changes.slow_host,
    regressions.image_change,
    waivers.unstable_lane,
    waivers.disabled_tests,
    gaps.file_stops_running,
    nightlies.docker_nightlies,
    nightlies.kernel_nightlies,
    # What stops a job.
    infrastructure.full_disk,
    infrastructure.registry_outage,
    infrastructure.slow_image_pull,
    infrastructure.lost_runner,
    gaps.expired_log,
    gaps.missing_shard,
    pulls.compile_error,
    pulls.superseded_push,
    # What happens to tests.
    gaps.corrupt_zip,
    gaps.cut_off_xml,
    flakes.flaky_tests,
    infrastructure.hanging_host,
    regressions.reverted_regression,
    regressions.open_regression,
    pulls.crashing_test,
    pulls.flaky_test_really_broken,
    pulls.flake_beside_real_failure,
    pulls.partial_rerun,
    pulls.from_a_fork,
    pulls.waiting_in_the_queue,
    releases.release_branches,
    noise.noisy_suite,
)

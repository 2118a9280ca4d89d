from hud.ci.queries.selections import Selection
from hud.lanes.queries.changes import lane_changes
from tests.support.clock import ago
from tests.support.histories import MI200, add_shard, trunk_run

OLD_POOL = "linux.rocm.gpu.2"


def test_trunk_changes_a_lane_and_an_experiment_does_not(world, sync):
    runs = [trunk_run(world, hours) for hours in (50, 40, 30, 20)]
    for run, count, pool in zip(runs, (1, 1, 2, 2), (OLD_POOL, OLD_POOL, MI200, MI200), strict=True):
        for shard in range(1, count + 1):
            add_shard(world, run, shard, count, pool=pool)
    pull = world.add_pull(ago(hours=10))
    for hours in (9, 8):
        add_shard(world, world.add_run(pull.head, pull=pull, at=ago(hours=hours)), 1, 9)
    repository = sync()
    changes = lane_changes(Selection.latest(repository))
    assert sorted((change.aspect, change.old, change.new, change.at, change.sha) for change in changes) == [
        ("pool", OLD_POOL, MI200, ago(hours=30), runs[2].commit.sha),
        ("shards", "1", "2", ago(hours=30), runs[2].commit.sha),
    ]

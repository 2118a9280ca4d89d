"""The short form of the grid, from which trunk's health is read."""

from random import Random

from django.db.models import Q

from hud.ci.models import Job
from hud.triage.queries.grid import branch_commits, build_grid, build_outline
from tests.support.scenes import Scene

OUTCOMES = [("completed", "success")] * 8 + [("completed", "failure"), ("completed", "skipped"), ("in_progress", None)]


def test_an_outline_has_the_marks_of_the_grid_whatever_is_missing_or_run_again(db):
    scene = Scene()
    luck = Random(0)
    for position in range(30):
        for lane, count in (("sharded", 3), ("whole", None)):
            for shard in luck.choice([[1, 2, 3], [1, 2, 3], [1, 3], [2, 2, 2], [1, 2, 3, 3]]) if count else [None]:
                key = scene.run(position, lane=lane, report=(), shard=shard, num_shards=count)
                status, conclusion = luck.choice(OUTCOMES)
                Job.objects.filter(pk=key).update(status=status, conclusion=conclusion, failed=conclusion == "failure")
    asked = scene.repository, "main", list(branch_commits(scene.repository, "main")), Q()
    grid, outline = (
        {cell: {slot.mark for slot in slots} for cell, slots in build(*asked).cells.items()}
        for build in (build_grid, build_outline)
    )
    assert outline == grid
    assert set().union(*grid.values()) >= {"passed", "missing", "unknown", "running", "skipped"}

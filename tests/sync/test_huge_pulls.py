"""Pull requests whose diff GitHub will not generate."""

import pytest

from hud.ci.models import PullHead
from hud.core.models import Notice, Work
from tests.support.clock import ago


@pytest.mark.parametrize(("max_diff_files", "listed"), [(50, 120), (10, 0)])
def test_a_huge_pull_request_keeps_its_merge_base(world, github, sync, max_diff_files, listed):
    github.quirks.max_diff_files = max_diff_files
    base = world.add_commit(ago(hours=2))
    pull = world.add_pull(ago(hours=1), files=[f"generated/{number}.py" for number in range(120)])
    world.add_job(world.add_run(pull.head, pull=pull), conclusion="skipped")
    sync()
    head = PullHead.objects.get()
    assert (head.merge_base_sha, len(head.files), Work.objects.count()) == (base.sha, listed, 0)
    assert Notice.objects.filter(text__contains="judged without its list of files").exists() == (not listed)

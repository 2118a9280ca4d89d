"""What a repository has, so that it is offered no page that could only be empty."""

from functools import lru_cache
from itertools import compress
from typing import Any

from django.db import connection
from django.db.models import Exists

from hud.ci.models import Failure, Job, Run, TestFile
from hud.core.models import Repository
from hud.lanes.models import LaneSample
from hud.nightlies.models import Image
from hud.nightlies.queries.nightlies import SCHEDULED
from hud.releases.models import Backport, BranchSummary
from hud.triage.models import Waiver
from hud.usage.models import DayGpuTime


def contents_of(repository: Repository) -> set[str]:
    """In one query, each part of which stops at its first row."""
    kinds, sql, parameters = _statement(repository.pk)
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        found = set(compress(kinds, cursor.fetchone() or ()))
    return found if repository.local else found | {"github"}


@lru_cache(maxsize=256)
def _statement(repository_id: int) -> tuple[list[str], str, tuple[Any, ...]]:
    """Every page asks it, and Django takes several times as long to write it as the database to answer."""
    own = {"repository_id": repository_id}
    jobs = Job.objects.filter(**own)
    kinds = {
        "reports": TestFile.objects.filter(**own),
        "failed_tests": Failure.objects.filter(test__gt="", **own),
        "disabled_tests": Waiver.objects.filter(disables=True, **own),
        "hosts": jobs.filter(host__gt=""),
        "file_times": LaneSample.objects.filter(lane__repository_id=repository_id),
        "gpu_hours": DayGpuTime.objects.filter(**own),
        "branches": BranchSummary.objects.filter(**own),
        "backports": Backport.objects.filter(**own),
        "nightlies": Run.objects.filter(event=SCHEDULED, **own),
        "images": Image.objects.filter(**own),
    }
    asked = Repository.objects.filter(pk=repository_id).values_list(*map(Exists, kinds.values()))
    return list(kinds), *asked.query.sql_with_params()

"""The parity page's entry in the navigation."""

from django.db.models import Exists, QuerySet, Subquery

from hud.ci.models import Job, TestFile
from hud.core.navigation import Contents, NavigationEntry, Section


def _jobs_of_a_second_family(repository_id: int) -> QuerySet[Job]:
    jobs = Job.objects.filter(repository_id=repository_id)
    first_family = jobs.filter(gpu__gt="").order_by("gpu").values("gpu")[:1]
    return jobs.filter(Exists(TestFile.objects.filter(repository_id=repository_id)), gpu__gt=Subquery(first_family))


ENTRIES = [NavigationEntry("Parity", "parity", "skips", needs="two_gpu_families", section=Section.TESTS, position=40)]
CONTENTS: Contents = {"two_gpu_families": _jobs_of_a_second_family}

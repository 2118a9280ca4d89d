"""Finds the errors that failed many tests of one job."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping

from django.db.models import Count, Max, Min, QuerySet

from hud.ci.models import Failure, conditions
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import FailureFacts
from hud.triage.analysis.similar_errors import file_of
from hud.triage.analysis.thresholds import THRESHOLDS


def read_bursts(
    evidence: QuerySet[Failure], failures: Collection[FailureFacts]
) -> dict[tuple[int, str], Mapping[int, int]]:
    """Find those of the failures' errors that failed many tests of their job, in several files.

    Return, by job id and digest, how many tests the error failed in that job and in each trunk job of `evidence`.
    """
    sizes = {}
    for batch in batches({(failure.job.id, failure.digest) for failure in failures if failure.test}):
        job_ids, digests = map(set, zip(*batch, strict=True))
        rows = Failure.objects.filter(job_id__in=job_ids, digest__in=digests, recovered=False).order_by()
        counts = rows.values_list("job_id", "digest").annotate(tests=Count("test"), first=Min("test"), last=Max("test"))
        for job_id, digest, tests, first, last in counts.filter(tests__gte=THRESHOLDS.burst_tests):
            if file_of(first) != file_of(last):
                sizes[job_id, digest] = tests
    on_trunk: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for digest_batch in batches({digest for _, digest in sizes}):
        rows = evidence.filter(conditions.on_trunk("job__"), digest__in=digest_batch, recovered=False).order_by()
        for job_id, digest, tests in rows.values_list("job_id", "digest").annotate(tests=Count("test")):
            on_trunk[digest][job_id] = tests
    return {(job_id, digest): ChainMap({job_id: tests}, on_trunk[digest]) for (job_id, digest), tests in sizes.items()}

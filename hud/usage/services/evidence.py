"""Stores what a job's usage log says about its failures."""

from dataclasses import asdict
from functools import cache

from hud.ci.analysis.clues import UsageClue
from hud.ci.analysis.gpu_use import allocated_gpus
from hud.ci.models import Job
from hud.ci.queries.usage import job_stop_time, usage_clue_key
from hud.usage.analysis.evidence import Symptom, failure_interval, find_usage_clue
from hud.usage.models import UsageEvidence
from ingest.records.usage import Usage


def update_usage_evidence(job: Job, usage: Usage) -> None:
    """Store the clues that a failed job's usage log gives, replacing those stored before."""
    if not job.failed:
        return
    gpus = allocated_gpus(usage, job.gpu_count, job.gpu_uuids)
    stopped = job_stop_time(job)

    # A thousand tests of one file can fail in the same way.
    @cache
    def find_clue(symptom: Symptom, interval: tuple[float, float]) -> UsageClue | None:
        return find_usage_clue(usage, gpus, symptom, interval)

    clues = {}
    for failure in job.failures.filter(recovered=False).defer("excerpt_text"):
        symptom = Symptom.of(failure.kind, f"{failure.text.replace(failure.test or '', '')} {failure.error}")
        clue = find_clue(symptom, failure_interval(usage, failure.test, stopped))
        if clue:
            clues[usage_clue_key(failure)] = asdict(clue)
    if clues:
        UsageEvidence(usage_id=job.id, clues=clues).save()
    else:
        UsageEvidence.objects.filter(usage_id=job.id).delete()

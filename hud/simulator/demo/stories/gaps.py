"""Evidence that is missing or damaged."""

from collections.abc import Mapping
from functools import partial

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.execution import DOWNLOAD_BUILD, ExpectedCause, JobPlan, StepFailure
from hud.simulator.demo.fleet import MI200_DEFAULT, MI300_DEFAULT
from hud.simulator.formats import zip_archive


def expired_log(ci: SimulatedCI) -> None:
    """Fail one job whose log has expired."""

    def expire(job: JobPlan) -> None:
        job.halt = StepFailure(DOWNLOAD_BUILD, "", ExpectedCause("expired_log", ("unknown", "infra")))
        job.log_expired = True

    ci.once("expired_log", ci.day(0.4), MI200_DEFAULT, expire)


def missing_shard(ci: SimulatedCI) -> None:
    """Leave one shard out of a run. The landmark is the run, since there is no job."""

    def omit(job: JobPlan) -> None:
        job.omitted = True

    ci.once("missing_shard", ci.day(11.9), MI200_DEFAULT, omit)


def file_stops_running(ci: SimulatedCI) -> None:
    """Land a commit after which one test file silently stops running."""
    story = "file_stops_running"
    suite = ci.catalogue.claim()
    ci.world.truth.mark(story, suite.file)
    ci.at(ci.day(9.0), partial(ci.land, "Simplify test discovery", ["tools/testing/discover_tests.py"], adds=story))

    def drop_file(job: JobPlan) -> None:
        if story in job.traits and suite in job.suites:
            job.suites.remove(suite)

    ci.on_job(drop_file)


def corrupt_zip(ci: SimulatedCI) -> None:
    """Truncate one job's zip of reports."""

    def damage(job: JobPlan) -> None:
        # Without its end, a zip has no directory.
        job.pack_reports = lambda reports: zip_archive(reports)[:700]

    ci.once("corrupt_zip", ci.day(10.2), MI300_DEFAULT, damage)


def cut_off_xml(ci: SimulatedCI) -> None:
    """Cut one job's largest report in half."""

    def pack(reports: Mapping[str, bytes]) -> bytes:
        name = max(reports, key=lambda name: len(reports[name]))
        return zip_archive({**reports, name: reports[name][: len(reports[name]) // 2]})

    def damage(job: JobPlan) -> None:
        job.pack_reports = pack

    ci.once("cut_off_xml", ci.day(11.4), MI200_DEFAULT, damage)

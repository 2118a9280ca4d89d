"""Writes runs of two GPU families straight into the database."""

from hud.ci.models import Job, Lane
from hud.ci.services.results import store_report
from hud.core.analysis.grouping import group_by
from hud.triage.services.changes import jobs_changed
from ingest.records.results import FileResults, Outcome, TestReport, split_test_id
from tests.support.scenes import Scene

A, B, C, D = (f"test_nn.py::TestNN::test_{letter}" for letter in "abcd")
ALL_PASS = dict.fromkeys((A, B, C, D), Outcome.PASSED)


def lane_key(gpu, config):
    return gpu + config[:4]


class History(Scene):
    """A commit a day. A result is an `Outcome`, or the reason of a skip."""

    def ran(self, position, gpu, results, *errors, config="default", damaged=False, **fields):
        self.land(position)
        job_id = self.run(position, *errors, lane=lane_key(gpu, config), gpu=gpu, report=None, **fields)
        return self.report(job_id, results, config, damaged)

    def ran_on_pull(self, number, base, gpu, results):
        job_id = self.pull(number, base, lane=lane_key(gpu, "default"), gpu=gpu, report=None)
        return self.report(job_id, results, "default", False)

    def report(self, job_id, results, config, damaged):
        job = Job.objects.get(pk=job_id)
        Lane.objects.filter(pk=job.lane_id).update(config=config, prefix=f"{job.gpu} / test")
        files = []
        for file, tests in group_by(sorted(results), lambda test: split_test_id(test)[0]).items():
            by_name = {split_test_id(test)[1]: results[test] for test in tests}
            reasons = {name: result for name, result in by_name.items() if isinstance(result, str)}
            outcomes = bytes(Outcome.SKIPPED if name in reasons else result for name, result in by_name.items())
            files.append(FileResults(file, list(by_name), outcomes, [1.0] * len(tests), reasons))
        store_report(self.repository, job.run, 1, job, TestReport(files, [], damaged))
        jobs_changed(self.repository, [job_id])
        return job

    def both(self, position, results=ALL_PASS, **options):
        self.ran(position, "cuda", ALL_PASS)
        return self.ran(position, "mi200", results, **options)


def new_history():
    return History(hours_apart=24)

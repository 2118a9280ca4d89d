"""How run_test.py splits a test file over processes as it retries. The log and the XML both follow this."""

from dataclasses import dataclass
from random import Random

from hud.simulator.demo.catalogue import Suite
from hud.simulator.demo.execution import JobPlan, PlantedFailure, RetryOutcome
from hud.simulator.formats import Case

RERUNS_IN_A_PROCESS = 2
PROCESSES_PER_TEST = 3
UNSUPPORTED = "skipIfRocm: test doesn't currently work on the ROCm stack"


@dataclass(frozen=True)
class Process:
    """One pytest process and the cases that it ran.

    With a planted failure (`mishap`), the last case ended the process. A `retry` runs that case alone.
    """

    cases: list[Case]
    report_id: str
    mishap: PlantedFailure | None = None
    retry: int = 0

    @property
    def crashed(self) -> bool:
        """Whether a signal killed the process."""
        return self.mishap is not None and self.mishap.course is RetryOutcome.CRASHES


def processes(execution: JobPlan, suite: Suite) -> list[Process]:
    """Return the processes in which a job runs one test file, in order."""
    random = Random(f"{execution.seed} {suite.file}")
    finished: list[Process] = []
    cases: list[Case] = []

    def finish(ran: list[Case], planted: PlantedFailure | None = None, retry: int = 0) -> None:
        finished.append(Process(ran, random.randbytes(8).hex(), planted, retry))

    for test, usual_seconds in suite.seconds.items():
        seconds = usual_seconds * execution.machine.slowness * (0.9 + 0.2 * random.random())
        planted = execution.mishaps.get(test)
        if (execution.rocm and test in suite.skipped) or test in execution.skip_messages:
            cases.append(Case(test, "skipped", 0.001, execution.skip_messages.get(test, UNSUPPORTED)))
        elif not planted:
            cases.append(Case(test, "passed", seconds))
        elif planted.course is RetryOutcome.PASSES_ON_RERUN:
            cases.append(failed_case(test, seconds, planted.error, random)._replace(outcome="passed", reruns=1))
        else:
            failed = failed_case(test, seconds, planted.error, random)._replace(reruns=RERUNS_IN_A_PROCESS)
            finish([*cases, failed], planted)
            cases = []
            if not planted.is_fatal:
                finish([Case(test, "passed", seconds)], retry=1)
                continue
            for retry in range(1, PROCESSES_PER_TEST):
                finish([failed], planted, retry)
            if not execution.keep_going:
                return finished
    if cases:
        finish(cases)
    return finished


def failed_case(test: str, seconds: float, error: str, random: Random) -> Case:
    """Return a failed case with PyTorch's traceback, filling the placeholders of `error` at random."""
    file, class_name, name = test.split("::")
    message = error.format(number=f"{random.uniform(0.001, 0.09):.6f}", address=f"0x7f{random.getrandbits(28):07x}000")
    statement = "self.assertEqual(actual, expected)" if message.startswith("Assert") else "actual = op(*sample.args)"
    traceback = f"""Traceback (most recent call last):
  File "/var/lib/jenkins/pytorch/test/{file}", line {200 + sum(name.encode()) % 3000}, in {name.partition("_cuda_")[0]}
    {statement}
{message}

To execute this test, run the following from the base repo dir:
    PYTORCH_TEST_WITH_ROCM=1 python test/{file} {class_name}.{name}

This message can be suppressed by setting PYTORCH_PRINT_REPRO_ON_FAILURE=0"""
    return Case(test, "failed", seconds, message, traceback=traceback)

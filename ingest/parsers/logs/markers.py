"""The lines that give a log its structure. A line is the first marker that it matches."""

from enum import Enum
from functools import cached_property

from ingest.parsers.logs.patterns import Pattern

NODE_ID = r"[^ :]+\.py::(?:[^ :{(\[]+[{(\[].*?[})\]]\w*::)?[^ \[]+(?:\[.*?\])?"
"""A generated class can have its parameters, spaces and all, in its name."""
SUMMARIZED_ID = r"[^ :][^:]*\.py::.+|(?:[^ :]+::[^ \[]+(?:\[.*?\])?|[^ :]+\.py)(?: - .*)?"
"""With its error. Also a C++ test run through pytest, or a file that could not be collected."""
UNITTEST_NAME = r"(?P<name>\w+(?: [(\[].*[)\]])?) \((?P<owner>[A-Za-z_][\w.]*(?:\{.*\}[\w.]*)?)\)"
"""absltest puts a test's parameters after its name."""


class Marker(Enum):
    """A kind of line, and its pattern."""

    # CI services
    STEP = r"^##\[group\]Run |^Post job cleanup\.|^##\[start-action |^~~~ Running (?:commands|script|.* command hook)"
    TOLERATED = r"^##\[end-action .*outcome=failure;conclusion=success"
    STEP_ERROR = r"^##\[error\]"
    COMMAND_PASSED = r'^(?:The command ".*)?" exited with 0\.$'
    COMMAND_FAILED = (
        r'^The command "(?P<command>.*)" (?:failed and )?exited with [1-9]|" exited with [1-9]\d*\.$'
        r"|^(?:🚨 )?Error: The command exited with status -?[1-9]"
    )
    JOB_STOPPED = (
        r"^No output has been received in the last|^The job exceeded the maximum (?:time limit|log length)"
        r"|^The log length has exceeded|^Build timed out \(after|^Timeout has been exceeded"
    )
    JOB_FAILED = r"^Done\. Your build exited with [1-9]|^Finished: (?:FAILURE|ABORTED|UNSTABLE)$|^ERROR: Job failed"
    JOB_PASSED = r"^Done\. Your build exited with 0|^Finished: SUCCESS$|^Job succeeded$"
    JOB_END = r"^Cleaning up orphan processes"
    RECOVERED = (
        r"^Status: (?:Downloaded newer image|Image is up to date)|^Successfully (?:installed|built) |^Login Succeeded"
    )

    # pytest and unittest
    SESSION_START = r"^=+ test session starts =+$"
    ROOT_FOLDER = r"^rootdir: (?P<root>[^,]+)"
    SESSION_END = (
        r"^=+ (?:\d+ [a-z]+|no tests ran).* in \d.*=$|^\d+ (?:failed|passed|errors?)(?:, .*)? in [\d.]+s"
        r"|^Ran \d+ tests? in "
    )
    UNITTEST_TOTAL = r"^FAILED \((?:failures|errors|skipped|expected failures|unexpected successes)="
    HEADING = r"^=+ (?P<title>FAILURES|ERRORS|RERUNS|PASSES|XFAILURES|(?:short|rerun) test summary info) =+$"
    SECTION = r"^_+ (?P<title>_?[^_ ].*)$"
    SUMMARY = (
        rf"^(?P<verdict>FAILED|ERROR|RERUN|SUBFAIL(?:ED)?)(?:\[.*?\] ?)?(?:\(.*?\))? (?:\[[\d.]+s\] )?"
        rf"(?P<test>{SUMMARIZED_ID})$"
    )
    PROGRESS = rf"^(?P<test>{NODE_ID})(?: <- \S+)? (?P<verdict>FAILED|ERROR|SUBFAIL)(?:(?:ED)?[(\[].*)?(?: +\[|$)"
    WORKER_PROGRESS = (
        r"^\[gw\d+\] (?:\[[ \d/]+%?\] )?(?P<verdict>FAILED|ERROR|RERUN|RETRY|SUBFAILED)(?:[(\[].*?[)\]])? "
        r"(?P<test>[^ :]+\.py::.+?)(?: <- \S+)?$"
    )
    WORKER_DOWN = r"\[gw\d+\] node down: "
    RERUN = r"\('RERUN', \{| RE(?:RUN|TRY) +\[|\.py::.+ RE(?:RUN|TRY)$|^RERUN$"
    TRY_FAILED = r"^\t?(?P<name>\S.*) failed (?:on attempt \d+! Retrying!|\(\d+ runs remaining out of \d+\)\.)$"
    TRY_PASSED = r"^\t?(?P<name>\S.*) passed (?:on attempt \d+!|\d+ out of the required \d+ times\. Success!)$"
    UNITTEST = rf"^(?P<verdict>FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: {UNITTEST_NAME}"
    NOSE = r"^(?P<verdict>FAIL|ERROR): (?P<owner>[A-Za-z_][\w.]*)\.(?P<name>test\w*(?:\(.*\))?)$"
    UNEXPECTED_SUCCESS = rf"^ *{UNITTEST_NAME} \.\.\. (?P<verdict>unexpected success)"
    INTERNAL_ERROR = r"^INTERNALERROR>"
    RETRY_FAILED = r"^run-last-failure: rerun previous|, retrying \(retries left="
    TRACEBACK = r"Traceback \(most recent call last\):$"
    INTERRUPTED = r"^!+ KeyboardInterrupt !+$"

    # PyTorch's run_test.py and MSLK's test script
    FILE_START = r"(?:^|\])PRINTING LOG FILE of (?P<file>\S+)"
    EXIT = r"^Got exit code (?P<code>-?\d+)"
    RETRY_ONE = r"^stepcurrent: .*Running only (?P<test>.+)$"
    RETRY_PASSED = r"^Test succeeded in new process"
    CONSISTENT = r"^(?:FAILED CONSISTENTLY|TIMED OUT): (?P<test>.+)$"
    FINAL_LIST = r"^The following tests failed (?P<list>consistently|and then succeeded)"
    SUBPROCESS_FAILED = r"^Test exited with non-zero exitcode -?\d+\. Command to reproduce: (?P<command>.+)$"
    FILE_FAILED = r"^(?:RuntimeError: )?(?P<file>[\w/.-]*test[\w/.-]*)(?: \d+/\d+)? failed!(?: Received signal: \w+)?$"
    SUITE_VERDICT = r"^\[TEST\] Python test suite (?P<verdict>PASSED|FAILED)[^:]*: (?P<file>\S+)$"
    STOPPED_EARLY = r"^Stopping at first consistent failure|^Tip: You can keep running tests even on failure"

    # A runner that was told to stop at a failure: pytest and xdist, cargo-nextest, and Playwright
    FAILED_FAST = (
        r"^!+ (?:[\w.]*Interrupted: )?stopping after \d+ failures !+$"
        r"|^warning: \d+/\d+ tests? (?:was|were) not run due to test failure"
        r"|^ *Testing stopped early after \d+ maximum allowed failure"
    )

    # What the job ran on
    IMAGE = (
        r"^(?:\++ |\[command\]\S*)(?:retry )?docker pull|^Status: (?:Downloaded newer image|Image is up to date) for "
        r"|^ *(?:docker-image|DOCKER_IMAGE): "
    )
    ROCM = (
        r"^(?:ROCm|ROCM)[ _](?i:version)[:=]|^/opt/rocm[^ /]*/\.info/version|\| ROCm version: |cat /opt/rocm\S*/version"
    )
    DRIVER = r"^ROCk module version |^Driver version: "
    GFX = r"^ +Name: +gfx"
    GPU_UUID = r"^ +Uuid: +GPU-"
    HOSTNAME = r"^Machine name: '"
    NODE = r"^[+ ]*(?:K8S_|KUBE_)?NODE_NAME[=:]|^=== Pod: \S+ \| Node: "
    MERGE = r"^HEAD is now at [0-9a-f]+ Merge "

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(self.value)

    def groups(self, line: str) -> dict[str, str]:
        """Return the pattern's named groups in a line."""
        return self._pattern.search(line) or {}

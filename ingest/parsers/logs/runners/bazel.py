"""Reads Bazel, which prints the output of each failed try and shard, and one verdict for each target at the end."""

from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, reads
from ingest.parsers.logs.runners.targets import MAX_OUTPUT_BYTES, Target, TargetRunner

LABEL = r"(?P<label>(?:@@?[\w.~+-]*)?//\S*[^ :])"


class Bazel(TargetRunner):
    """Follows each test target through its shards and `--flaky_test_attempts`."""

    rule = "bazel-test"
    retries_everything = False  # the outputs of shards and of attempts look alike

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._by_label: dict[str, Target] = {}
        self._without_output: set[str] = set()
        """Targets whose only run is a line that says that they failed."""

    @reads(rf"^(?P<verdict>FAIL|TIMEOUT): {LABEL} .*\(see ")
    def read_failed_try(self, groups: Groups, block: Block, start: int) -> None:
        """Note a target, in case the log ends before the summary."""
        self._note_failure(groups["label"], block, start, is_timeout=groups["verdict"] == "TIMEOUT")

    @reads(rf"^=+ Test output for {LABEL}(?: \(.*\))?:$")
    def read_output_start(self, groups: Groups, block: Block, start: int) -> None:
        """Start the output of one try of one shard."""
        target = self._target(groups["label"])
        if target.name in self._without_output and target.runs:
            self._without_output.remove(target.name)
            self.start_output(target.runs[0], block, start)
        else:
            # With --test_output=all most are of targets that passed, and not worth a search.
            max_bytes = 0 if target.has_passed else MAX_OUTPUT_BYTES
            self.start_output(self.add_run(target, block, start), block, start, max_bytes)

    @reads(f"^{'=' * 80}$")
    def read_output_end(self, groups: Groups, block: Block, start: int) -> None:
        """End a try's output."""
        self.end_output(block, start)

    @reads(rf"^{LABEL} +(?:\(.*cached\) +)?(?P<verdict>FAILED TO BUILD|FAILED|TIMEOUT|FLAKY,)(?: failed)?(?: in |$)")
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """Take in a target's final verdict."""
        self.end_output(block, start)
        if groups["verdict"] == "FAILED TO BUILD":
            self.has_build_errors = True
            return
        target = self._note_failure(groups["label"], block, start, is_timeout=groups["verdict"] == "TIMEOUT")
        target.passed_on_retry = groups["verdict"] == "FLAKY,"

    @reads(rf"^FLAKY: {LABEL} \(Summary\)")
    def read_flaky(self, groups: Groups, block: Block, start: int) -> None:
        """Take in that a target passed on a later attempt."""
        self._note_failure(groups["label"], block, start, is_timeout=False).passed_on_retry = True

    def _target(self, label: str) -> Target:
        if label not in self._by_label and not self.overflowed:
            self._by_label[label] = Target(label, has_passed=True)
        return self._by_label.get(label) or Target(label)

    def _note_failure(self, label: str, block: Block, start: int, *, is_timeout: bool) -> Target:
        target = self._target(label)
        target.has_passed = False
        if not target.runs:
            self.add_run(target, block, start)
            self._without_output.add(label)
        if is_timeout and target.runs:
            target.runs[-1].status = "TIMEOUT"
        return target

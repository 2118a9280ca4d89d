"""Which failures of pull requests may be their own doing, and so are no evidence about the test."""

from collections.abc import Iterable

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.edits import edited_file_in, edited_test_file
from hud.triage.analysis.facts import FailureFacts
from hud.triage.analysis.infrastructure import DETERMINISTIC_KINDS, includes_ci_setup
from hud.triage.analysis.similar_errors import file_of


def mark_edited(failures: Iterable[FailureFacts]) -> None:
    """Set `edited` where a pull request edits the test or the file of a lint error, or a fork edits the CI's set-up."""
    with_files = (failure for failure in failures if failure.job.files)
    for (job, _), same_file in group_by(with_files, lambda item: (item.job, file_of(item.test or ""))).items():
        edited = (job.from_fork and includes_ci_setup(job.files)) or edited_test_file(same_file[0].test, job.files)
        for failure in same_file:
            is_deterministic = failure.kind in DETERMINISTIC_KINDS
            failure.edited = bool(edited or (is_deterministic and edited_file_in(failure.signature, job.files)))

"""The log viewer. It reads only the lines around the one asked for, however long the log is."""

from collections.abc import Iterable, Iterator

from django.core.files.storage import default_storage
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse

from hud.ci.models import Failure, JobLog
from hud.ci.queries.stored_logs import find_lines, open_log, read_lines
from hud.core.models import Repository
from hud.dashboard.views.log_lines import log_sections, parse_line
from hud.ui.views.base import int_parameter, render_page, repository_page
from ingest.limits import MB

LINES_BEFORE = 200
WINDOW = 500
MAX_MATCHES = 200
MAX_FAILURES = 200


@repository_page
def log_page(request: HttpRequest, repository: Repository, job_id: int) -> HttpResponse:
    """Show part of a job's log, and with `find` the lines anywhere in it that contain a phrase.

    `line` is the line to show, by default the first match or failure. `first` and `last` ask for a range of lines.
    """
    log = _stored_log_or_404(repository, job_id)
    failures = list(log.job.failures.exclude(line=None).select_related("judgement")[:MAX_FAILURES])
    failing = {failure.line for failure in failures if failure.line and not failure.recovered}
    phrase = request.GET.get("find", "").strip()
    matches = find_lines(log, phrase, MAX_MATCHES) if phrase else []
    found = [number for number, _ in matches]
    default = found[0] if found else failures[0].line if failures else None
    target = min(int_parameter(request, "line") or default or log.lines, log.lines)
    # A failure's traceback is above its line.
    starts = (failure.excerpt_first for failure in failures if failure.line == target and failure.excerpt_first)
    opening = max(min(next(starts, target), target), target - LINES_BEFORE)
    first = min(int_parameter(request, "first") or max(target - LINES_BEFORE, 1), log.lines)
    last = min(int_parameter(request, "last") or log.lines, first + WINDOW - 1, log.lines)
    lines = [parse_line(number, text, phrase) for number, text in read_lines(log, first, max(last - first + 1, 0))]
    return render_page(
        request,
        repository,
        "dashboard/log.html",
        job=log.job,
        log=log,
        failures=failures,
        failing=failing,
        excerpts=_excerpt_line_numbers(failures),
        target=target,
        opening=opening,
        sections=[
            (section, section.contains_any([opening, target, *failing, *found])) for section in log_sections(lines)
        ],
        earlier=first > 1 and (max(first - WINDOW, 1), first - 1),
        later=last < log.lines and (last + 1, min(last + WINDOW, log.lines)),
        phrase=phrase,
        matches=[parse_line(number, _around(text, phrase), phrase) for number, text in matches],
        previous_match=max((number for number in found if number < target), default=None),
        next_match=min((number for number in found if number > target), default=None),
        more_matches=len(matches) == MAX_MATCHES,
    )


@repository_page
def raw_log(request: HttpRequest, repository: Repository, job_id: int) -> StreamingHttpResponse:
    """Stream a job's whole log as a download."""
    log = _stored_log_or_404(repository, job_id)

    def blocks() -> Iterator[bytes]:
        with open_log(log) as stream:
            yield from iter(lambda: stream.read(MB), b"")

    attachment = {"Content-Disposition": f'attachment; filename="{job_id}.log"'}
    return StreamingHttpResponse(blocks(), content_type="text/plain; charset=utf-8", headers=attachment)


def _stored_log_or_404(repository: Repository, job_id: int) -> JobLog:
    logs = JobLog.objects.filter(job__repository=repository, job_id=job_id).exclude(stored_as="")
    log = logs.select_related("job__run", "job__judgement").first()
    if log is None or not default_storage.exists(log.stored_as):
        raise Http404("No log is stored for this job. Only the logs of failed jobs are kept, and old ones are deleted.")
    return log


def _excerpt_line_numbers(failures: Iterable[Failure]) -> set[int]:
    numbers: set[int] = set()
    for failure in failures:
        if failure.excerpt_last:
            numbers.update(range(failure.excerpt_first or 0, failure.excerpt_last + 1))
    return numbers


def _around(text: str, phrase: str) -> str:
    """Cut a long line down to the part around the phrase."""
    start = text.lower().find(phrase.lower()) - 150
    # A cut near the start would leave half of the line's timestamp.
    return f"… {text[start : start + 400]}" if start > 100 else text[:500]

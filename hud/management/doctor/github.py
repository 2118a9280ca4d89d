"""Checks what GitHub lets each repository's token do, and how many requests it has left."""

from collections.abc import Iterator

from django.conf import settings
from django.utils import timezone

from hud.bot.queries.settings import bot_settings
from hud.ci.models import Job
from hud.core.links import page_url
from hud.core.models import Repository
from hud.github.models import Budget
from hud.github.queries import pause_end, reserved_requests
from hud.github.services.client import token_for
from hud.management.doctor.findings import CheckResult, failed, ok, warning
from ingest.sources.errors import MissingError, PausedError, SourceError, TemporaryError
from ingest.sources.github import GitHub
from ingest.sources.github_token import find_github_token
from ingest.sources.github_transport import ApiResponse, GitHubTransport, RateLimit
from ingest.sources.github_writing import GitHubWriter

READS = {"Actions": "actions/runs", "Contents": "commits", "Issues": "issues", "Pull requests": "pulls"}
WAIT = "Wait, narrow the scope, or use a GitHub App, which has its own rate limit."


class PrivateRateLimitStore:
    """A rate-limit store that never pauses or caches, so that every request reaches GitHub."""

    rate: RateLimit | None = None

    def check(self) -> None:
        """Allow every request."""

    def note(self, rate: RateLimit | None) -> None:
        """Keep the latest rate limit."""
        self.rate = rate or self.rate

    def recall(self, url: str) -> ApiResponse | None:
        """Find nothing cached."""
        return None

    def remember(self, url: str, reply: ApiResponse) -> None:
        """Cache nothing."""


def check_github() -> Iterator[CheckResult]:
    """Check each repository's access to GitHub, or the token alone if there is no repository."""
    for repository in Repository.objects.filter(local=False).order_by("slug"):
        yield from _with_errors_as_results(f"{repository.full_name}: ", _check_repository(repository))
    if not Repository.objects.exists():
        yield from _with_errors_as_results("", _check_token())
        yield warning("no repository is stored", "Add one with `hud serve OWNER/REPO`, or on the first page.")
    elif not Repository.objects.filter(local=False).exists():
        yield ok("no repository uses GitHub")


def _with_errors_as_results(prefix: str, findings: Iterator[CheckResult]) -> Iterator[CheckResult]:
    """Yield the findings with a prefix, and a last one for any error from GitHub."""
    try:
        for finding in findings:
            yield CheckResult(finding.state, prefix + finding.text, finding.remedy)
    except PausedError as error:
        yield warning(f"{prefix}rate limit reached until {error.until:%H:%M} UTC", WAIT)
    except MissingError:
        yield failed(f"{prefix}not found on GitHub", "Give the token or the App access, and check GITHUB_API_URL.")
    except SourceError as error:
        # Most of these messages end with their remedy.
        cause, _, remedy = str(error).partition(". ")
        usual = "Try again later." if isinstance(error, TemporaryError) else "Check the token and GITHUB_API_URL."
        yield failed(prefix + cause, remedy or usual)


def _check_token() -> Iterator[CheckResult]:
    store = PrivateRateLimitStore()
    token = find_github_token(settings.GITHUB_TOKEN, settings.GITHUB_API_URL)
    GitHubTransport(settings.GITHUB_API_URL, token, store, timezone.now).get("/user")
    yield _budget(store.rate, None)


def _check_repository(repository: Repository) -> Iterator[CheckResult]:
    """Check what the repository's token may read and write, and its budget."""
    store = PrivateRateLimitStore()
    transport = GitHubTransport(settings.GITHUB_API_URL, token_for(repository), store, timezone.now)
    github = GitHub(transport, repository.full_name)
    holder = "the App" if repository.installation else "the token"
    github.repository()
    reads = dict(READS)
    job = Job.objects.filter(repository=repository, id__gt=0).order_by("-created_at").first()
    if job:
        reads["Checks"] = f"check-runs/{job.check_run_id}/annotations"
    refused = ", ".join(right for right, path in sorted(reads.items()) if _is_refused(github, path))
    if refused:
        yield failed(f"{holder} cannot read {refused}", f"Give {holder} read access to {refused}.")
    else:
        yield ok(f"{holder} reads {', '.join(sorted(reads))}")
    bot = bot_settings(repository)
    if bot.problem or (bot.is_on and not repository.installation and not GitHubWriter(github).token_may_push()):
        remedy = f"Give {holder} write access, then switch the bot on at {page_url(repository, 'bot-settings')}."
        yield failed(f"the bot cannot write ({bot.problem or 'the owner of the token may only read'})", remedy)
    yield _budget(store.rate, repository.installation)


def _is_refused(github: GitHub, path: str) -> bool:
    """Return whether GitHub forbids reading this path of the repository."""
    try:
        github.transport.get(f"{github.root}/{path}", {"per_page": 1})
    except SourceError as error:
        # The others are an old job, an empty repository, and issues that are switched off.
        if error.status not in (403, 404, 409, 410):
            raise
        return error.status == 403
    return False


def _budget(rate: RateLimit | None, installation: int | None) -> CheckResult:
    """Report how many requests are left, with a warning if syncing would pause."""
    if rate is None:
        return ok("requests are not limited")
    budget = Budget(installation=installation, limit=rate.limit, remaining=rate.remaining, reset_at=rate.reset_at)
    left = f"{rate.remaining:,} of {rate.limit:,} requests are left until {rate.reset_at:%H:%M} UTC"
    if pause_end(budget, timezone.now()):
        return warning(f"{left}; syncing pauses at {reserved_requests(budget):,}", WAIT)
    return ok(left)

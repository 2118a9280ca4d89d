"""Takes results from any CI, or from a bench machine."""

import shutil
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import File, Form, Router, Schema, UploadedFile
from ninja.errors import HttpError
from ninja.security import HttpBearer

from hud.accounts.models import ApiToken
from hud.accounts.services.tokens import find_token, record_token_use
from hud.ci.api import TestCounts
from hud.core.services.storage import StorageError
from hud.core.services.throttle import Throttle, ThrottledError
from hud.core.tasks.notify import notify_workers_debounced
from hud.integrations.uploads.services.metadata import UploadFacts
from hud.integrations.uploads.services.uploads import store_upload
from hud.sync.services.downloads import LowDiskError, scratch_file
from ingest.errors import LimitError, UnreadableError
from ingest.limits import size_text

UPLOAD_THROTTLE = Throttle("uploads with this token", 300, timedelta(minutes=1))


class UploadTokenAuth(HttpBearer):
    """Checks the upload token and the declared size.

    It runs before the body is read, so a refused upload costs nothing.
    """

    def __call__(self, request: HttpRequest) -> ApiToken:
        token = super().__call__(request)
        if not token:
            raise HttpError(401, "The token is missing, wrong or revoked, or is not for uploads to this repository.")
        length = request.META.get("CONTENT_LENGTH") or ""
        limit = settings.HUD_LIMITS.upload_bytes
        if str(length).isdecimal() and int(length) > limit:
            raise HttpError(413, f"The upload is larger than the limit of {size_text(limit)}.")
        assert isinstance(token, ApiToken)
        return token

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        """Return the token if it may upload to the repository in the URL."""
        url_arguments = request.resolver_match.kwargs if request.resolver_match else {}
        return find_token(f"{url_arguments.get('owner')}/{url_arguments.get('repo')}", token, ApiToken.Scope.UPLOAD)


router = Router(auth=UploadTokenAuth())


class UploadLimits(Schema):
    """How much one upload may contain."""

    max_bytes: int


class UploadReceipt(Schema):
    """The job that an upload was stored as, and the files that could not be read."""

    job: int
    page: str
    created: bool
    conclusion: str | None
    tests: TestCounts | None
    errors: list[str]


@router.get("/{owner}/{repo}/uploads", response=UploadLimits, operation_id="hud_api_uploads_upload_limits")
def upload_limits(request: HttpRequest, owner: str, repo: str) -> object:
    """Check a token, and return how much may be sent."""
    return {"max_bytes": settings.HUD_LIMITS.upload_bytes}


@router.post("/{owner}/{repo}/uploads", response=UploadReceipt, operation_id="hud_api_uploads_upload")
def upload(
    request: HttpRequest, owner: str, repo: str, facts: Form[UploadFacts], files: File[list[UploadedFile]]
) -> object:
    """Store one job's reports, logs and usage log.

    `errors` names each file that could not be read; the others are kept.
    """
    token: ApiToken = request.auth  # type: ignore[attr-defined]
    try:
        UPLOAD_THROTTLE.spend(token.pk)
        with scratch_file() as scratch:
            saved_files = []
            for index, file in enumerate(files):
                path = scratch.with_name(str(index))
                with path.open("wb") as target:
                    shutil.copyfileobj(file, target)
                saved_files.append((file.name or "file", path))
            receipt = store_upload(token.repository, facts, saved_files)
    except ThrottledError as error:
        return _throttled_response(error)
    except UnreadableError as error:
        raise HttpError(413 if isinstance(error, LimitError) else 422, str(error)) from error
    except LowDiskError as error:
        raise HttpError(507, "The server's disk is nearly full.") from error
    except StorageError as error:
        raise HttpError(507, "The server cannot store files now.") from error
    record_token_use(token)
    notify_workers_debounced()
    return receipt.summary()


def _throttled_response(error: ThrottledError) -> HttpResponse:
    return JsonResponse({"detail": str(error)}, status=429, headers={"Retry-After": str(error.seconds)})

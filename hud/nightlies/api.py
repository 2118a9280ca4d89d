"""The `images` and `nightlies` routes."""

from datetime import date, datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from hud.ci.queries.selections import Selection
from hud.nightlies.models import Image
from hud.nightlies.queries.images import listed_images, newest_images
from hud.nightlies.queries.nightlies import MAX_NIGHTS, NightCell, Nightly, nightly_workflows, select_nights
from hud.ui.api.base import Page, Paging, get_repository_or_404, paginate

router = Router(tags=["images"])


class ImageItem(Schema):
    """A Docker image that a job built or set out to build."""

    tag: str
    reference: str
    branch: str | None
    commit: str | None
    rocm: str | None
    os: str | None
    python: str | None
    family: str | None
    gpu: str | None
    job: int
    conclusion: str | None
    created_at: datetime
    pushed: bool
    pull_command: str | None
    ingredients: dict[str, str]


class ImageFilter(Paging):
    """Filters for the list of images."""

    branch: str = ""
    family: str = ""
    python: str = ""
    gpu: str = ""
    conclusion: str = ""
    newest: bool = Field(False, description="Only the newest good image of each branch, family and Python.")


class NightItem(Schema):
    """The result of one night's last run."""

    night: date
    result: str | None = Field(description="A verdict or a state, `did_not_run` when it was due, or null.")
    run: int | None
    job: int | None


class VariantItem(Schema):
    """One lane of a scheduled workflow, by night."""

    name: str
    nights: list[NightItem]


class NightlyItem(Schema):
    """A scheduled workflow, by night and variant."""

    workflow: str
    nights: list[NightItem]
    variants: list[VariantItem]


class NightlyFilter(Paging):
    """Filters for the list of scheduled workflows."""

    days: int = Field(14, ge=1, le=MAX_NIGHTS)
    workflow: str = Field("", description="A workflow that runs several times a day lists variants only when named.")


def _image_item(image: Image) -> dict[str, object]:
    copied = {name: getattr(image, name) for name in ImageItem.model_fields if hasattr(Image, name)}
    return {**copied, "job": image.job_id, "conclusion": image.job.conclusion}


@router.get("/{owner}/{repo}/images", response=Page[ImageItem], operation_id="hud_api_images_list_images")
def list_images(request: HttpRequest, owner: str, repo: str, query: Query[ImageFilter]) -> object:
    """List the Docker images that jobs built or set out to build, newest first.

    A tag of no known form has null parts.
    """
    repository = get_repository_or_404(request, owner, repo)
    filters = {
        "branch": query.branch,
        "family__iexact": query.family,
        "python": query.python,
        "gpu": query.gpu.lower(),
        "job__conclusion": query.conclusion,
    }
    images = listed_images(repository).filter(**{name: value for name, value in filters.items() if value})
    if query.newest:
        images = images.filter(pk__in=[series.newest.pk for series in newest_images(repository) if series.is_good])
    return paginate(images, query, _image_item)


def _night_item(cell: NightCell) -> dict[str, object]:
    result = cell.result
    if result:
        return {"night": cell.night, "result": result.mark, "run": result.run, "job": result.job}
    return {"night": cell.night, "result": "did_not_run" if cell.missed else None, "run": None, "job": None}


@router.get("/{owner}/{repo}/nightlies", response=Page[NightlyItem], operation_id="hud_api_images_list_nightlies")
def list_nightlies(request: HttpRequest, owner: str, repo: str, query: Query[NightlyFilter]) -> object:
    """List the scheduled workflows, by night and variant."""
    repository = get_repository_or_404(request, owner, repo)
    selection = select_nights(Selection.latest(repository, query.days))

    def item(nightly: Nightly) -> dict[str, object]:
        variants = [
            {
                "name": variant.lane.label,
                "nights": list(map(_night_item, nightly.cells(variant.results, selection.dates))),
            }
            for variant in nightly.variants
        ]
        nights = list(map(_night_item, nightly.cells(nightly.runs, selection.dates)))
        return {"workflow": nightly.name, "nights": nights, "variants": variants}

    return paginate(nightly_workflows(selection, [query.workflow] if query.workflow else []), query, item)

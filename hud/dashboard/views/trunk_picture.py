"""The Triage page's picture: a row for each lane, and a cell for each of the branch's recent commits."""

from dataclasses import dataclass

from django.utils.html import escape
from django.utils.safestring import SafeString

from hud.ci.models import Commit
from hud.core.links import page_url
from hud.core.models import Repository
from hud.dashboard.views.lane_names import short_lane_names
from hud.triage.queries.grid import worst_slot
from hud.triage.queries.trunk_health import LaneHealth, TrunkHealth
from hud.ui.views.marks import MARKS

MAX_LANES = 10
MAX_COMMITS = 40


@dataclass(frozen=True)
class PictureRow:
    """A lane's state, its short name, and its cells from the newest commit back."""

    health: LaneHealth
    name: str
    cells: SafeString


@dataclass(frozen=True)
class TrunkPicture:
    """The rows that fit, and the marks that they use."""

    rows: list[PictureRow]
    more_lanes: int
    legend: list[str]


def trunk_picture(repository: Repository, health: TrunkHealth) -> TrunkPicture:
    """Draw the lanes, failing ones first, over the newest commits on which any of them ran."""
    cells = health.grid.cells
    ranked = sorted(health.lanes, key=lambda item: (not item.red_since, item.mark == "passed", not item.lane.config))
    shown = ranked[:MAX_LANES]
    tested = [commit for commit in health.grid.commits if any((commit.sha, item.lane.pk) in cells for item in shown)]
    commits = [_column(repository, commit) for commit in tested[:MAX_COMMITS]]
    names = short_lane_names(item.lane for item in health.lanes)
    rows = []
    used = set[str | None]()
    for item in shown:
        parts = []
        for sha, url, title in commits:
            slots = cells.get((sha, item.lane.pk))
            mark = worst_slot(slots).mark if slots else None
            used.add(mark)
            parts.append(_cell(f"{url}#lane-{item.lane.pk}", title, mark) if mark else "<i></i>")
        rows.append(PictureRow(item, names[item.lane.pk], SafeString("".join(parts))))
    return TrunkPicture(rows, len(ranked) - len(shown), [mark for mark in MARKS if mark in used])


def _column(repository: Repository, commit: Commit) -> tuple[str, str, str]:
    """Return a commit's SHA, and its URL and tooltip, both escaped."""
    title = f"{commit.sha[:7]} · {commit.committed_at:%d %b %H:%M}\n{commit.title[:80]}"
    return commit.sha, escape(page_url(repository, "commit", commit.sha)), escape(title)


def _cell(url: str, commit_title: str, mark: str) -> str:
    """Render one result. Tab skips it, as there are hundreds: the grid has the same links, and arrow keys."""
    title = f"{MARKS[mark].name} · {commit_title}"
    return f'<a class="mark {mark}" href="{url}" title="{title}" tabindex="-1">{MARKS[mark].glyph}</a>'

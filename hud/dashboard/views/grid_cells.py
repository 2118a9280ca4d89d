"""The cells of the grid, joined as text: a template takes twenty times as long over thousands of them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from django.utils.safestring import SafeString

from hud.core.links import page_url, url_by_id
from hud.core.models import Repository
from hud.dashboard.views.grid_columns import GridColumn
from hud.triage.queries.grid import RANK, GridSlot, worst_slot
from hud.ui.views.marks import MARKS

NOT_RUN = '<td class="absent"></td>'


def row_of_cells(
    repository: Repository, sha: str, columns: Sequence[GridColumn], cells: Mapping[tuple[str, int], list[GridSlot]]
) -> SafeString:
    """Render the `<td>` elements of one commit's row.

    Only numbers, URLs and our own words go in, so nothing needs escaping.
    """
    job_url = url_by_id(repository, "job")
    commit_url = page_url(repository, "commit", sha)
    parts = []
    for column in columns:
        if column.is_heading:
            parts.append("<td></td>")
            continue
        slots = [slot for lane in column.lanes for slot in cells.get((sha, lane.pk), ())]
        groups = [slots] if slots and not column.opened else [[slot] for slot in slots]
        anchor = f"#lane-{column.lanes[0].pk}" if len(column.lanes) == 1 else ""
        parts += [_cell(group, job_url, commit_url + anchor) for group in groups]
        parts.append(NOT_RUN * (column.width - len(groups)))
    return SafeString("".join(parts))


def _cell(slots: Sequence[GridSlot], job_url: Callable[[int], str], commit_url: str) -> str:
    """Render the worst of these results. It links to its job, or to the commit if several jobs share that result."""
    worst = worst_slot(slots)
    is_alone = [slot.mark for slot in slots].count(worst.mark) == 1
    href = job_url(worst.job_id) if is_alone and worst.job_id else commit_url
    return f'<td><a class="{worst.mark}" href="{href}" title="{_title(slots)}">{MARKS[worst.mark].glyph}</a></td>'


def _title(slots: Sequence[GridSlot]) -> str:
    """Write a cell's tooltip: what its one result means, or a count of each kind of result."""
    if len(slots) == 1:
        meaning = MARKS[slots[0].mark].meaning
        return f"shard {slots[0].shard}: {meaning}" if slots[0].shard else meaning
    counts = Counter(slot.mark for slot in slots)
    return ", ".join(f"{counts[mark]} {MARKS[mark].name}" for mark in sorted(counts, key=RANK.__getitem__))

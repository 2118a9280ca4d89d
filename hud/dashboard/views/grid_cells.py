"""The cells of the grid, joined as text: a template takes twenty times as long over thousands of them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from django.utils.safestring import SafeString

from hud.core.links import page_url
from hud.core.models import Repository
from hud.dashboard.views.grid_columns import GridColumn
from hud.triage.queries.grid import RANK, GridSlot, worst_slot
from hud.ui.views.marks import MARKS

NOT_RUN = '<td class="absent"></td>'


def row_of_cells(
    repository: Repository, sha: str, columns: Sequence[GridColumn], cells: Mapping[tuple[str, int], list[GridSlot]]
) -> SafeString:
    """Only numbers, addresses and our own words go in, so nothing needs escaping."""
    job_page = page_url(repository, "job", 0).removesuffix("0")
    commit_page = page_url(repository, "commit", sha)
    parts = []
    for column in columns:
        slots = [slot for lane in column.lanes for slot in cells.get((sha, lane.pk), ())]
        groups = [slots] if slots and not column.opened else [[slot] for slot in slots]
        if column.is_heading:
            parts.append("<td></td>")
            continue
        anchor = f"#lane-{column.lanes[0].pk}" if len(column.lanes) == 1 else ""
        for group in groups:
            shown = worst_slot(group)
            alone = [slot.mark for slot in group].count(shown.mark) == 1
            href = f"{job_page}{shown.job_id}" if alone and shown.job_id else commit_page + anchor
            link = f'<a class="{shown.mark}" href="{href}" title="{_title(group)}">{MARKS[shown.mark].glyph}</a>'
            parts.append(f"<td>{link}</td>")
        parts.append(NOT_RUN * (column.width - len(groups)))
    return SafeString("".join(parts))


def _title(slots: Sequence[GridSlot]) -> str:
    if len(slots) == 1:
        meaning = MARKS[slots[0].mark].meaning
        return f"shard {slots[0].shard}: {meaning}" if slots[0].shard else meaning
    counts = Counter(slot.mark for slot in slots)
    return ", ".join(f"{counts[mark]} {MARKS[mark].name}" for mark in sorted(counts, key=RANK.__getitem__))

"""The columns of the grid. Shards fold into their lane, and where lanes are many, lanes into their workflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import QueryDict

from hud.ci.models import Lane
from hud.core.analysis.grouping import group_by
from hud.triage.queries.grid import Grid
from hud.ui.charts import truncate_middle

MAX_UNFOLDED_LANES = 36
MAX_LABEL_LENGTH = 52


@dataclass(frozen=True)
class GridColumn:
    name: str
    lanes: Sequence[Lane]
    """Empty for the column that carries an unfolded workflow's name."""
    is_workflow: bool
    parts: int
    """The shards or lanes that it can unfold into."""
    opened: bool = False
    """Its shards have a column each."""
    toggle: str = ""
    """The address that folds or unfolds it."""

    @property
    def is_heading(self) -> bool:
        return not self.lanes

    @property
    def width(self) -> int:
        return self.parts if self.opened else 1

    @property
    def label(self) -> str:
        return truncate_middle(self.name, MAX_LABEL_LENGTH)

    @property
    def shard_numbers(self) -> range:
        return range(1, self.parts + 1)


def grid_columns(grid: Grid, lanes: Sequence[Lane], query: QueryDict) -> list[GridColumn]:
    """Each `open` parameter names a lane by its id, or a workflow as `w:NAME`."""
    opened = set(query.getlist("open"))
    others = [(name, query[name]) for name in query if name != "open"]
    shards: dict[int, int] = {}
    for (_, lane_id), slots in grid.cells.items():
        shards[lane_id] = max(shards.get(lane_id, 0), len(slots))

    def toggle(key: str) -> str:
        return f"?{urlencode([*others, *(('open', name) for name in sorted(opened ^ {key}))])}"

    columns = []
    for workflow, own in group_by(lanes, lambda lane: lane.workflow).items():
        folds = len(lanes) > MAX_UNFOLDED_LANES
        key = f"w:{workflow}"
        shown = own if not folds or key in opened else []
        columns.append(GridColumn(workflow, [] if shown else own, True, len(own), toggle=toggle(key) if folds else ""))
        columns += (
            GridColumn(lane.label, [lane], False, shards[lane.pk], str(lane.pk) in opened, toggle(str(lane.pk)))
            for lane in shown
        )
    return columns

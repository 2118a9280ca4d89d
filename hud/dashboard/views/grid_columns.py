"""The columns of the grid. Shards fold into their lane, and where lanes are many, lanes into their workflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import QueryDict

from hud.ci.models import Lane
from hud.core.analysis.grouping import group_by
from hud.dashboard.views.lane_names import MAX_LENGTH, short_lane_names
from hud.triage.queries.grid import Grid
from hud.ui.charts import truncate_middle

MAX_UNFOLDED_LANES = 36


@dataclass(frozen=True)
class GridColumn:
    """A lane or a workflow in the grid's header."""

    name: str
    lanes: Sequence[Lane]
    """Empty for the column that carries an unfolded workflow's name."""
    is_workflow: bool
    parts: int
    """The shards or lanes that it can unfold into."""
    opened: bool = False
    """Its shards have a column each."""
    toggle: str = ""
    """The URL that folds or unfolds it."""

    @property
    def is_heading(self) -> bool:
        """Whether it only names an unfolded workflow, and has no results."""
        return not self.lanes

    @property
    def width(self) -> int:
        """The number of table cells that it spans."""
        return self.parts if self.opened else 1

    @property
    def label(self) -> str:
        """The name, shortened to fit the header."""
        return truncate_middle(self.name, MAX_LENGTH)

    @property
    def full_name(self) -> str:
        """The workflow's name, or the lane's with its workflow."""
        return self.name if self.is_workflow else self.lanes[0].name

    @property
    def shard_numbers(self) -> range:
        """The numbers that head its cells when it is unfolded."""
        return range(1, self.parts + 1)


def grid_columns(grid: Grid, lanes: Sequence[Lane], query: QueryDict) -> list[GridColumn]:
    """Return a column for each workflow, followed by one for each of its lanes unless it is folded.

    Each `open` parameter names a lane by its id, or a workflow as `w:NAME`.
    """
    opened = set(query.getlist("open"))
    others = [(name, query[name]) for name in query if name != "open"]
    shards: dict[int, int] = {}
    for (_, lane_id), slots in grid.cells.items():
        shards[lane_id] = max(shards.get(lane_id, 0), len(slots))

    def toggle(key: str) -> str:
        """Return this page's query string, with the key added to the `open` parameters or taken out of them."""
        open_parameters = [("open", name) for name in sorted(opened ^ {key})]
        return f"?{urlencode(others + open_parameters)}"

    can_fold = len(lanes) > MAX_UNFOLDED_LANES
    names = short_lane_names(lanes)
    columns = []
    for workflow, workflow_lanes in group_by(lanes, lambda lane: lane.workflow).items():
        key = f"w:{workflow}"
        is_folded = can_fold and key not in opened
        columns.append(
            GridColumn(
                workflow,
                lanes=workflow_lanes if is_folded else [],
                is_workflow=True,
                parts=len(workflow_lanes),
                toggle=toggle(key) if can_fold else "",
            )
        )
        if is_folded:
            continue
        for lane in workflow_lanes:
            key = str(lane.pk)
            columns.append(
                GridColumn(
                    names[lane.pk],
                    [lane],
                    is_workflow=False,
                    parts=shards[lane.pk],
                    opened=key in opened,
                    toggle=toggle(key),
                )
            )
    return columns

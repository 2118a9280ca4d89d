"""Writes the lines of a workflow file that ask for a number of shards."""

import json
from collections.abc import Sequence


def matrix_block(count: int, config: str | None, runner: str | None, owners: Sequence[str] = ()) -> str:
    """PyTorch's `test-matrix` input for a lane with a config, and a plain matrix for any other."""
    if config is None:
        shards = ", ".join(map(str, range(1, count + 1)))
        return f"strategy:\n  matrix:\n    shard: [{shards}]\n    num_shards: [{count}]\n"
    ending = f", runner: {_quoted(runner)}" if runner else ""
    ending += f", owners: [{', '.join(map(_quoted, owners))}]" if owners else ""
    entries = "".join(
        f"    {{ config: {_quoted(config)}, shard: {shard}, num_shards: {count}{ending} }},\n"
        for shard in range(1, count + 1)
    )
    return f"test-matrix: |\n  {{ include: [\n{entries}  ]}}\n"


def _quoted(text: str) -> str:
    """Names come from strangers, and GitHub would evaluate an expression in one."""
    return json.dumps(text).replace("$", "\\u0024")

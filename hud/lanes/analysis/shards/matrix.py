"""Writes the lines of a workflow file that ask for a number of shards."""

import json
from collections.abc import Sequence


def matrix_block(count: int, config: str | None, runner: str | None, owners: Sequence[str] = ()) -> str:
    """Return the YAML for `count` shards: PyTorch's `test-matrix` for a lane with a config, else a plain matrix."""
    if config is None:
        shards = ", ".join(map(str, range(1, count + 1)))
        return f"strategy:\n  matrix:\n    shard: [{shards}]\n    num_shards: [{count}]\n"
    extra_keys = f", runner: {_quoted(runner)}" if runner else ""
    extra_keys += f", owners: [{', '.join(map(_quoted, owners))}]" if owners else ""
    entries = "".join(
        f"    {{ config: {_quoted(config)}, shard: {shard}, num_shards: {count}{extra_keys} }},\n"
        for shard in range(1, count + 1)
    )
    return f"test-matrix: |\n  {{ include: [\n{entries}  ]}}\n"


def _quoted(text: str) -> str:
    """Quote a name for YAML. Names are untrusted, and GitHub would evaluate an expression in one."""
    return json.dumps(text).replace("$", "\\u0024")

"""What the tests may import: helpers in their own folder and in `tests/support`, but no test and no benchmark."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BENCHMARKS = {"benchmarks", *(path.stem for path in (ROOT / "benchmarks").glob("*.py"))}
# Builders of logs and reports stay beside the tests of their parsers.
SHARED = ("tests.support", "tests.ingest.logs.samples", "tests.ingest.parsers.samples")


def imported_modules(source):
    """Yield each dotted name that `source` imports. Names that are imported from a module are left out."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            if not node.level and ROOT.joinpath(*module.split(".")).is_dir():
                yield from (f"{module}.{alias.name}" for alias in node.names)
            else:
                yield module


def is_allowed(module, folder):
    """Return whether a file in `tests/<folder>` may import `module`."""
    parts = module.split(".")
    if module.startswith(".") or parts[0] in BENCHMARKS:
        return False
    if parts[0] != "tests":
        return True
    if parts[-1] == "conftest" or parts[-1].startswith(("test_", "check_")):
        return False
    return module.startswith((*SHARED, f"tests.{folder}."))


def test_tests_import_only_helpers_of_their_own_folder_and_shared_ones():
    forbidden = []
    for path in sorted((ROOT / "tests").rglob("*.py")):
        folder = path.relative_to(ROOT / "tests").parts[0]
        for module in imported_modules(path.read_text()):
            if not is_allowed(module, folder):
                forbidden.append(f"{path.relative_to(ROOT)} imports {module}")
    assert forbidden == []


@pytest.mark.parametrize(
    "statement",
    [
        "from tests.lanes.test_lanes import has",
        "from tests.lanes import test_lanes",
        "from tests.conftest import world",
        "from tests.fleet.histories import at",
        "from .test_lanes import has",
        "import scale_fill",
        "from benchmarks import scale",
    ],
)
def test_a_forbidden_import_is_noticed(statement):
    [module] = imported_modules(statement)
    assert not is_allowed(module, "lanes")

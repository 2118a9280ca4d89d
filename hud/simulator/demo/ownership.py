"""The demo's CODEOWNERS, and its test files' `# Owner(s):` lines."""

import json

from hud.simulator.demo.ci import SimulatedCI

CODEOWNERS = """\
/.github/workflows/ @simulated/ci-infra
/test/distributed/ @simulated/distributed
/test/inductor/ @simulated/compilers
/test/nn/ @sim-dev-02
/test/test_linalg.py @sim-dev-03
"""
LABELS = {
    "distributed/": "oncall: distributed",
    "inductor/": "module: inductor",
    "functorch/": "module: functorch",
    "nn/": "module: nn",
    "test_nn": "module: nn",
    "test_transformers": "module: nn",
    "test_linalg": "module: linear algebra",
    "test_matmul": "module: linear algebra",
    "test_sparse": "module: sparse",
    "test_optim": "module: optimizer",
    "test_autograd": "module: autograd",
    "test_cuda": "module: cuda",
}
"""By the start of a file's name."""


def add_owners(ci: SimulatedCI) -> None:
    """Add CODEOWNERS and the test files to the default branch."""
    ci.world.contents[".github/CODEOWNERS"] = CODEOWNERS
    for suites in ci.catalogue.suites.values():
        for suite in suites:
            label = next(
                (label for start, label in LABELS.items() if suite.file.startswith(start)), "module: operators"
            )
            ci.world.contents[f"test/{suite.file}"] = f"# Owner(s): {json.dumps([label])}\n\nimport torch\n"

"""Fills in a workflow's inputs, so that a dispatched run does no more than is needed."""

import re
from collections.abc import Collection, Sequence

from ingest.records.results import split_test_id

DEFAULT_INPUTS = ("tests-to-include={modules}", "jobs-to-include={job}")
"""Those of PyTorch's workflows."""
FILE_PLACEHOLDERS = ("{modules}", "{files}")
PLACEHOLDERS = (*FILE_PLACEHOLDERS, "{job}")
PLACEHOLDER = re.compile(r"\{\w+\}")
# Workflows paste their inputs into shell scripts, and these names come from logs.
SAFE_NAME = re.compile(r"\w[\w./+-]*", re.ASCII)


def fill_inputs(templates: Sequence[str], declared: Collection[str], tests: Sequence[str], job: str) -> dict[str, str]:
    """Return the inputs, written as `name=value` templates, that the workflow declares.

    One is left out if a placeholder has no safe value, which makes the workflow run everything.
    """
    files = sorted({split_test_id(test)[0] for test in tests})
    # In an id with no file, the class stands in for it.
    files = files if all("." in file for file in files) else []
    words = {
        "{files}": files,
        "{modules}": [file.removesuffix(".py") for file in files],
        "{job}": [job.partition(" / ")[0]],
    }
    values = {key: " ".join(names) for key, names in words.items() if names and all(map(SAFE_NAME.fullmatch, names))}
    inputs = {}
    for template in templates:
        name, _, value = template.partition("=")
        if name in declared and values.keys() >= set(PLACEHOLDER.findall(value)):
            inputs[name] = PLACEHOLDER.sub(lambda match: values[match[0]], value)
    return inputs


def selects_files(templates: Sequence[str], inputs: Collection[str]) -> bool:
    """Return whether one of these inputs limits the run to some test files."""
    used = (template for template in templates if template.partition("=")[0] in inputs)
    return any(placeholder in template for template in used for placeholder in FILE_PLACEHOLDERS)

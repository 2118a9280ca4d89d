"""Reads pytest's and unittest's ways of naming a test, and spells them as JUnit reports do."""

from ingest.parsers.junit_ids import MAX_ID_BYTES, TEST_MODULE, split_capped, stable_name
from ingest.records.results import join_test_id, split_generated_class

OPENING = "([{"
CLOSING = ")]}"


def normal_id(test: str) -> str:
    """Return the id as JUnit reports give it."""
    file, separator, name = test.strip().partition("::")
    file = file.replace("\\", "/").removeprefix("./").removeprefix("test/")
    return capped_id(file + separator + name.replace("::()", ""))


def capped_id(test: str) -> str:
    """Return an id without what differs from run to run, and cut as a report's would be."""
    test = stable_name(test)
    return join_test_id(*split_capped("", test)) if len(test) > MAX_ID_BYTES // 4 else test


def split_summary(text: str) -> tuple[str, str]:
    """Split a line of pytest's short summary into the id and the error. Both can hold a ` - `."""
    parts = text.split(" - ")
    ends = range(1, min(len(parts), 20) + 1)
    for is_whole in (is_balanced, lambda test: test.endswith("]")):
        for end in ends:
            test = " - ".join(parts[:end])
            if is_whole(test):
                return test, " - ".join(parts[end:])
    return parts[0], " - ".join(parts[1:])


def report_title(test: str) -> str:
    """Return the title that pytest puts above a test's report."""
    return stable_name(test.partition("::")[2] or test).replace("::", ".")


def id_from_title(title: str, file: str) -> str:
    """Return the id of the test whose report has this title."""
    generated, rest = split_generated_class(title)
    parts = [generated, *_split_outside_brackets(rest, ".")]
    return normal_id("::".join(part for part in (file, *parts) if part))


def without_subtest(title: str) -> str:
    """Remove the description of a subtest, which follows its test's title in brackets."""
    if " (" not in title and " [" not in title:
        return title
    generated, rest = split_generated_class(title)
    words = _split_outside_brackets(rest, " ")
    while len(words) > 1 and words[-1].startswith(("(", "[")):
        words.pop()
    return generated + " ".join(words)


def unittest_id(owner: str, name: str, file: str) -> str:
    """Return the id of the test that unittest calls `name (owner)`. `file` is the running file, if known."""
    *modules, class_name = _split_outside_brackets(owner.removesuffix(f".{name}"), ".")
    if name in ("setUpModule", "tearDownModule") or (modules and TEST_MODULE.fullmatch(class_name)):
        modules.append(class_name)
        class_name = ""
    if modules and modules != ["__main__"]:
        file = "/".join(modules) + ".py"
    return normal_id("::".join(part for part in (file, class_name, name) if part))


def is_balanced(text: str) -> bool:
    """Return whether every bracket is closed, apart from those in a generated class's name."""
    # A long array in that name is printed without its middle, and so without some of its brackets.
    _, text = split_generated_class(text)
    return all(text.count(opening) == text.count(closing) for opening, closing in zip(OPENING, CLOSING, strict=True))


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    parts: list[str] = []
    depth = 0
    for piece in text.split(separator):
        if depth > 0:
            parts[-1] += separator + piece
        else:
            parts.append(piece)
        depth += sum(map(piece.count, OPENING)) - sum(map(piece.count, CLOSING))
    return parts

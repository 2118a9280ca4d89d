import pytest

from hud.owners.analysis import code_owners, locate_files, owner_labels, parse_codeowners


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("*", ["a.py", "x/y/a.py"], []),
        ("*.py", ["a.py", "x/a.py"], ["a.pyi", "a.PY"]),
        ("docs/*", ["docs/a.md"], ["docs/x/a.md", "x/docs/a.md"]),
        ("apps/", ["apps/a", "x/apps/y/a"], ["apps", "myapps/a"]),
        ("/test/", ["test/a.py", "test/x/a.py"], ["x/test/a.py"]),
        ("/test/nn", ["test/nn", "test/nn/a.py"], ["test/nn2/a.py"]),
        ("**/logs", ["logs/a", "x/y/logs/a"], ["x/mylogs/a"]),
        ("test/**/test_?.py", ["test/test_a.py", "test/x/y/test_b.py"], ["test/test_ab.py"]),
        ("test/**", ["test/x/a.py"], ["test"]),
        ("test/test_ops*", ["test/test_ops_jit.py"], ["test/x/test_ops.py"]),
        (r"my\ tests/a+b.py", ["my tests/a+b.py"], ["my tests/aab.py"]),
    ],
)
def test_patterns_match_as_github_documents(pattern, matched, unmatched):
    rules = parse_codeowners(f"{pattern} @kim")
    assert [path for path in matched + unmatched if code_owners(rules, path)] == matched


def test_the_last_match_wins_and_may_clear_the_owners():
    rules = parse_codeowners("* @all\r\n/test/ @org/qa\tkim@example.com # why\r\n# /test/a.py @no\r\n/test/free.py\r\n")
    owners = [code_owners(rules, path) for path in ("a.py", "test/a.py", "test/free.py")]
    assert owners == [["@all"], ["@org/qa", "kim@example.com"], []]


@pytest.mark.parametrize("line", ["!a.py @no", "[a].py @no", "a.py no", "a.py @no,@never", "***.py @no"])
def test_an_invalid_line_is_skipped(line):
    assert code_owners(parse_codeowners(f"* @all\n{line}"), "a.py") == ["@all"]


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ('#!/usr/bin/env python\r\n# Owner(s): ["module: nn", "oncall: pt2"]\r\n', ["module: nn", "oncall: pt2"]),
        ('# Owner(s): ["first"]\n# Owner(s): ["second"]', ["first"]),
        ('# Owner(s): ["module: unknown"]', []),
        ("# Owner(s): module: nn", None),
        ("# Owner(s): [1]", None),
        (r'# Owner(s): ["a\u0000"]', None),
        ("import torch", None),
    ],
)
def test_an_owner_line_holds_labels(source, labels):
    assert owner_labels(source) == labels


def test_a_file_is_located_only_where_that_is_certain():
    paths = ["test/a.py", "a.py", "tests/b.py", "python/tests/c.py", "x/d.py", "y/d.py"]
    assert locate_files(["a.py", "tests/b.py", "tests/c.py", "d.py", "gone.py"], paths) == {
        "a.py": "test/a.py",
        "tests/b.py": "tests/b.py",
        "tests/c.py": "python/tests/c.py",
    }

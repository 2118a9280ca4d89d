"""Untrusted text on its way into Markdown, and commands and path filters on their way in."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hud.core.analysis.markdown import code_block, escape_text, inline_code, shell_block
from ingest.parsers.bot_commands import find_command
from ingest.parsers.path_filters import filter_excludes, read_path_filter

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    " ",
    "@a",
    "#1",
    "GH-1",
    "www.a.bc",
    "<b>",
    "<!--",
    "[a](b)",
    "*",
    "\\",
    "(",
    "a",
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(HOSTILE)
def test_any_text_stays_one_piece_of_code(text):
    assert [token.type for token in MarkdownIt().parse(f"{code_block(text)}\n\nafter")][:2] == [
        "fence",
        "paragraph_open",
    ]
    assert [token.type for token in MarkdownIt().parse(inline_code(text))[1].children] == ["code_inline"]
    assert not re.search(r"<!--|^\s*@", code_block(text), re.MULTILINE)


@given(HOSTILE)
def test_a_sentence_leaves_only_plain_words_outside_code(text):
    tokens = MarkdownIt().parse(f"So {escape_text(text)}")[1].children
    assert {token.type for token in tokens} <= {"text", "code_inline"}
    assert not re.search(r"[@#<*`\[]|(?<![\w-])GH-1|www\.", "".join(t.content for t in tokens if t.type == "text"))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("A=1 python test/a.py T.test_x", "```sh\nA=1 python test/a.py T.test_x\n```"),
        ("pytest a.py::test_x[$(id)]; rm b", "```sh\npytest 'a.py::test_x[$(id)];' rm b\n```"),
        ("pytest 'a", ""),
        ("pytest " + "a" * 1000, ""),
    ],
)
def test_a_suggested_command_runs_one_program_or_is_left_out(command, shown):
    assert shell_block(command) == shown


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("@gpu-hud rerun", "rerun"),
        ("Looks unrelated.\r\n  @GPU-HUD[bot], Rerun. Thanks", "rerun"),
        ("@gpu-hud", "help"),
        ("@gpu-hud --help", "help"),
        ("@gpu-hud-two rerun", None),
        ("Try @gpu-hud rerun", None),
        ("> @gpu-hud rerun", None),
        ("````\n```\n@gpu-hud rerun\n````\n@gpu-hud explain", "explain"),
    ],
)
def test_a_command_starts_a_line_outside_quotations_and_code(body, word):
    assert find_command(body, "gpu-hud") == word


@pytest.mark.parametrize(
    ("trigger", "files", "left_out"),
    [
        ("{paths: ['aten/**']}", ["docs/a.md"], True),
        ("{paths: ['aten/**']}", ["docs/a.md", "aten/hip/a.cu"], False),
        ("{paths: ['*.py']}", ["torch/a.py"], True),
        ("{paths: ['**/*.py']}", ["setup.py"], False),
        ("{paths: ['**.jsx?']}", ["web/a.js"], False),
        ("{paths: ['aten/**', '!aten/docs/**']}", ["aten/docs/a.md"], True),
        ("{paths-ignore: ['docs/**']}", ["docs/a.md"], True),
        ("{paths-ignore: ['docs/**']}", ["docs/a.md", "a.py"], False),
        ("{paths: ['aten/**']}", [], False),
        ("{paths: ['aten/**']}", [f"docs/{n}.md" for n in range(301)], False),
        ("{paths: ['+']}", ["a.py"], False),
    ],
)
def test_a_path_filter_leaves_a_change_out_only_when_that_is_sure(trigger, files, left_out):
    assert filter_excludes(read_path_filter(f"on:\n  pull_request: {trigger}".encode()), files) == left_out


@pytest.mark.parametrize("text", [b"", b"on: [pull_request]", b"on: {push: {paths: [a]}}", b"on: {", b"\xff"])
def test_a_workflow_without_a_readable_filter_has_none(text):
    assert read_path_filter(text) is None

"""Builds a safe command to reproduce a test. People paste it into a shell, and the log is untrusted."""

import re
import shlex

ASSIGNMENT = re.compile(r"([A-Z_][A-Z0-9_]{0,100})=(.*)", re.DOTALL)
RUNNER = re.compile(r"python[0-9.]{0,6}|pytest")
TEST_FILE = re.compile(r"\w[\w./-]{0,500}\.py")


def safe_reproduce_command(printed: str, test: str | None, excerpt: str) -> str:
    """Return what the test runner printed as one plain command. A crash prints none, so then build it from the id."""
    command = _requoted(printed)
    if command:
        return command
    file, separator, _ = (test or "").partition("::")
    if not (separator and TEST_FILE.fullmatch(file)):
        return ""
    # An id leaves out a leading test/.
    return f"python -m pytest {shlex.quote(('test/' if f'test/{file}' in excerpt else '') + str(test))}"


def _requoted(printed: str) -> str:
    """Quote each word of a command that only runs Python on a file. Return nothing for any other."""
    try:
        words = shlex.split(printed)
    except ValueError:
        return ""
    settings = []
    while words and ASSIGNMENT.fullmatch(words[0]):
        name, _, value = words.pop(0).partition("=")
        settings.append(f"{name}={shlex.quote(value)}")
    runs_a_file = any(TEST_FILE.match(word.lstrip("./")) for word in words[1:])
    runs_text = any(re.match(r"-[A-Za-z]{0,9}c", word) for word in words[1:])
    if not (runs_a_file and RUNNER.fullmatch(words[0].rpartition("/")[2])) or runs_text:
        return ""
    return " ".join([*settings, shlex.join(words)])

"""The `hud` command."""

import difflib
import os
import sys
from typing import NoReturn

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, execute_from_command_line, get_commands, load_command_class

from hud.core.services.garbage_collection import spare_loaded_objects
from hud.management.data_folder import create_data_folder
from hud.management.launch import ignore_working_directory
from ingest import monitor

INTERRUPTED = 130


def main() -> None:
    """Run the command that the command line names, and report any error in one line."""
    if sys.argv[1:2] == ["monitor"]:
        # Before the settings, so that nothing in a CI machine's environment can fail its job.
        monitor.main(sys.argv[2:], "hud monitor")
        return
    ignore_working_directory()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hud.site.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        _fail(str(error), 1)
    spare_loaded_objects()
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in ("-h", "--help"):
        print(_overview())
        return
    if command not in (*get_commands(), "help", "version", "--version"):
        nearest = difflib.get_close_matches(command, get_commands(), n=1)
        _fail(f"there is no command {command!r}. Try `hud {nearest[0] if nearest else '--help'}`.", 2)
    try:
        if command == "migrate":
            create_data_folder()
        execute_from_command_line(["hud", *sys.argv[1:]])
    except CommandError as error:
        _fail(str(error), 1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _overview() -> str:
    """Return the text of `hud --help`."""
    commands = sorted(name for name, app in get_commands().items() if app == "hud")
    lines = [f"  {name:<12}{load_command_class('hud', name).help.splitlines()[0]}" for name in commands]
    return "\n".join(["usage: hud COMMAND [--help]", "", *lines, "", "`hud help` also lists Django's own commands."])


def _fail(message: str, status: int) -> NoReturn:
    print(f"hud: {message}", file=sys.stderr)
    sys.exit(status)

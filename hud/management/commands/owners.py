"""`hud owners`: prints who owns tests and their files."""

from typing import Any

from django.core.management import CommandError, CommandParser

from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.owners.queries import file_owners, files_owned_by


class Command(HudCommand):
    help = "Print the owners of test files."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("tests", nargs="*", metavar="TEST", help="a test's id or its file; default: all files")
        parser.add_argument("--owner", help="only the files of this label, @user or @org/team")

    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        owners = file_owners(repository)
        if not owners:
            raise CommandError("no test has a known owner. A sync reads them from CODEOWNERS and `# Owner(s):` lines.")
        files = [test.partition("::")[0].removeprefix("./").removeprefix("test/") for test in options["tests"]]
        files = files or sorted(owners)
        if options["owner"]:
            owned = files_owned_by(repository, options["owner"])
            files = [file for file in files if file in owned]
        for file in dict.fromkeys(files):
            self.stdout.write(f"{file}\t{', '.join(owners.get(file, ['(no owner)']))}")

import os
from pathlib import Path
from typing import Any

import msgspec
from django.core.management import CommandError, CommandParser
from django.db import transaction

from console.database.startup import prepare_database
from console.management.base import FileCommand
from console.transfer import archive, importing, tandem
from console.transfer.cases import sources
from console.transfer.cases.importing import import_cases
from console.transfer.outcome import SetAside

REASONS_SHOWN = 20
SOME_SET_ASIDE = 3  # the exit status


class Command(FileCommand):
    help = "Reads an export into a new workspace, or Zendesk's tickets, an mbox or Tandem's definitions into yours."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", type=Path)
        parser.add_argument("--workspace", help="where it goes; for an export, a name in place of its own")
        parser.add_argument("--orchestration", help="for tickets and mail, if several make cases")
        parser.add_argument("--ours", action="append", default=[], help="for an mbox, the desk's address or domain")
        parser.add_argument("--secret-key-file", type=Path, help="holds the key of the installation that exported it")
        parser.add_argument("--without-secrets", action="store_true", help="go on without that key")
        parser.add_argument("--set-aside", type=Path, help="the folder for malformed records; by default the source's")

    def handle(self, *args: Any, files: list[Path], **options: Any) -> None:
        prepare_database()
        self.folder, self.stem = options["set_aside"] or files[0].parent, files[0].name
        self.shelf_path, self.shelved = Path(), 0
        self.stdout.write(self._read(files, options))
        if self.shelved:
            message = f"Set aside: {self.shelved:,}, each with its reason in {self.shelf_path}. The rest is imported."
            raise CommandError(message, returncode=SOME_SET_ASIDE)

    def _read(self, files: list[Path], options: dict[str, Any]) -> str:
        slug, orchestration_id, ours = options["workspace"], options["orchestration"], options["ours"]
        if any(archive.is_export(path) for path in files if not path.is_dir()):
            if len(files) > 1:
                raise CommandError("Import an export by itself.")
            key = path.read_text(errors="replace").strip() if (path := options["secret_key_file"]) else ""
            choices = importing.Options(slug, key, options["without_secrets"])
            with transaction.atomic():
                return importing.import_workspace(files[0], choices, self.progress, self._shelve)
        if not slug:
            raise CommandError("This is not an export of Outlast. For tickets, mail or definitions, pass --workspace.")
        if orchestration_id or ours or sources.hold_cases(files):
            try:
                return import_cases(files, slug, orchestration_id, ours, self.progress, self._shelve)
            except KeyboardInterrupt:
                raise CommandError("Stopped. What is imported stays, and the same command does the rest.") from None
        with transaction.atomic():
            return tandem.import_definitions(files, slug, self.progress, self._shelve)

    def _shelve(self, item: SetAside) -> None:
        """Writes down a record that is set aside before the import commits, so that nothing is left out unrecorded."""
        if not self.shelved:
            self.shelf_path = self.folder / f"{self.stem}.set-aside-{os.urandom(3).hex()}.jsonl"
            self.shelf_path.touch(mode=0o600, exist_ok=False)
        with self.shelf_path.open("ab") as shelf:
            shelf.write(msgspec.json.encode(item) + b"\n")
        self.shelved += 1
        if self.shelved <= REASONS_SHOWN:
            self.stderr.write(f"{item.place}: {item.reason}")

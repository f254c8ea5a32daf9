from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from console.database import backups, startup
from console.management.base import FileCommand


class Command(FileCommand):
    help = "Copies the whole database to a new file. It is safe while Outlast runs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        startup.reach_database()
        backups.back_up(file)
        self.stdout.write(f"Wrote {file}. It lacks the secret key, which a restore needs: keep {startup.key_source()}.")

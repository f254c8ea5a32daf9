"""Run by `make faults`, as root: a small file system in memory is filled to its last byte."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.faults.filling import fill_and_free
from tests.support.programs import Postgres


@contextmanager
def small_disk(size_mib):
    with tempfile.TemporaryDirectory(prefix="outlast-disk-") as folder:
        mounting = ["mount", "-t", "tmpfs", "-o", f"size={size_mib}m", "tmpfs", folder]
        if subprocess.run(mounting, capture_output=True, check=False).returncode:
            pytest.skip("Mounting a tmpfs needs root on Linux.")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", folder], check=True)


def fill(disk, leaving_bytes=1_000_000):
    with (disk / "ballast").open("wb") as ballast:
        ballast.write(bytes(shutil.disk_usage(disk).free - leaving_bytes))


def test_sqlite(make_server):
    with small_disk(16) as disk:
        server = make_server("empty", {"OUTLAST_DATA_DIR": str(disk / "data"), "TMPDIR": str(disk)})
        try:
            read = fill_and_free(server.start(), lambda: fill(disk), (disk / "ballast").unlink)
        finally:
            server.close()
    assert read.status_code == 200


def test_postgresql(make_server):
    with small_disk(128) as disk:
        postgres = Postgres(durable=True, parent=disk)
        postgres.start()
        server = make_server("empty", {"DATABASE_URL": postgres.url(postgres.new_database())})
        try:
            fill_and_free(server.start(), lambda: fill(disk), (disk / "ballast").unlink)
        finally:
            server.close()
            postgres.remove()

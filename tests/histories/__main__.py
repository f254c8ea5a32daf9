"""`make` writes the current format's files. `check FOLDER FILE [AT_MS]` opens one of a folder's files and checks it."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

import django

from tests import histories

os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
if sys.argv[1] == "make":
    for name in [name for name in os.environ if name.startswith("OUTLAST_") or name in ("DATABASE_URL", "REDIS_URL")]:
        del os.environ[name]
    os.environ["OUTLAST_DATA_DIR"] = tempfile.mkdtemp(prefix="outlast-histories-")
    atexit.register(shutil.rmtree, os.environ["OUTLAST_DATA_DIR"])
os.environ["OUTLAST_SECRET_KEY"] = histories.SECRET_KEY
os.environ["OUTLAST_ALLOWED_PRIVATE_HOSTS"] = "127.0.0.1"
django.setup()

from tests.histories import checking, making  # noqa: E402

if sys.argv[1] == "make":
    print("Wrote", making.make(with_databases=bool(os.environ.get("DATABASES"))))
else:
    checking.load(Path(sys.argv[2], sys.argv[3]))
    checking.check(Path(sys.argv[2]), *map(int, sys.argv[4:]))

"""`make` writes the current format's files. `check FOLDER` holds the environment's database against a format's."""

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
    os.environ["OUTLAST_SECRET_KEY"] = histories.SECRET_KEY
    atexit.register(shutil.rmtree, os.environ["OUTLAST_DATA_DIR"])
django.setup()

from console.database.startup import prepare_database  # noqa: E402
from tests.histories import checking, making  # noqa: E402

prepare_database()
if sys.argv[1] == "make":
    print(f"Wrote {making.make()}")
else:
    checking.check(Path(sys.argv[2]))

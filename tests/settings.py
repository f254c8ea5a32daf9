"""The product's settings, on a SQLite file in a folder that goes away with the test process."""

import atexit
import os
import shutil
import tempfile

# A developer's own installation must be out of reach of the tests and of the servers that they start.
for name in list(os.environ):
    if name.startswith(("OUTLAST_", "CELERY_")) or name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[name]

os.environ["OUTLAST_DATA_DIR"] = tempfile.mkdtemp(prefix="outlast-tests-")
atexit.register(shutil.rmtree, os.environ["OUTLAST_DATA_DIR"], ignore_errors=True)

from console.settings import *  # noqa: E402, F403
from console.settings import DATABASES  # noqa: E402

DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each client of each test would index all the static files

"""Lets browsers keep static files for good, with no build step: their URLs start with a digest of them all.

A prefix, unlike a hash in each name, also reaches the files that modules and style sheets name by relative paths.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest, HttpResponseBase
from whitenoise.middleware import WhiteNoiseMiddleware

_PREFIXED = re.compile(f"{re.escape(str(settings.STATIC_URL))}([0-9a-f]{{12}})/(.+)")


@cache
def _digest() -> str:
    paths = sorted((name, storage.path(name)) for finder in get_finders() for name, storage in finder.list([]))
    digest = hashlib.sha256()
    for name, path in paths:
        digest.update(name.encode() + Path(path).read_bytes())
    return digest.hexdigest()[:12]


class Storage(StaticFilesStorage):
    def url(self, name: str | None) -> str:
        return super().url(f"{_digest()}/{name}")


class Middleware(WhiteNoiseMiddleware):  # type: ignore[misc]
    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        prefixed = _PREFIXED.fullmatch(request.path_info)
        if prefixed:
            request.path_info = f"{settings.STATIC_URL}{prefixed[2]}"
        response: HttpResponseBase = super().__call__(request)
        # During an upgrade a page from one version may ask another. It gets that one's file, but must not keep it.
        if prefixed and prefixed[1] == _digest() and response.status_code == 200:
            response["Cache-Control"] = "public, max-age=31536000, immutable"
        return response

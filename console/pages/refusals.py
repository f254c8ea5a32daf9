"""The one place where a refusal that no view has caught becomes a page's answer."""

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from console.pages.phrases import plain
from console.pages.responses import refused
from goals.deliveries.failures import Undelivered
from orchestrations.errors import Forbidden, Invalid, NotFound, Refusal

_STATUSES = {Invalid: 422, Forbidden: 403, NotFound: 404}


def status_of(refusal: Refusal) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(refusal, kind)), 409)


class Middleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, NotFound) and "HX-Request" not in request.headers:
            raise Http404 from error
        if isinstance(error, Refusal):
            return refused(plain(error.detail), status_of(error))
        return refused(str(error)) if isinstance(error, Undelivered) else None

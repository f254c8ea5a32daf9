"""The addresses of links that let someone in. Commands build them without `reverse`, which imports every view."""

from django.conf import settings
from django.http import HttpRequest

from orchestrations.tenancy.access import issue_login_link
from orchestrations.tenancy.models import Membership

LOGIN_LINK_PREFIX = "accounts/link/"
INVITATION_PREFIX = "accounts/join/"


def new_login_path(membership: Membership) -> str:
    return f"/{LOGIN_LINK_PREFIX}{issue_login_link(membership)}"


def absolute(request: HttpRequest, path: str) -> str:
    return f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else request.build_absolute_uri(path)

"""The address of a login link. Commands build it without `reverse`, which would import every view."""

from orchestrations.tenancy.access import issue_login_link
from orchestrations.tenancy.models import Membership

LOGIN_LINK_PREFIX = "accounts/link/"


def new_login_path(membership: Membership) -> str:
    return f"/{LOGIN_LINK_PREFIX}{issue_login_link(membership)}"

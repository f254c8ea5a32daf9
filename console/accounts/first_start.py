"""The link that `serve` prints until the installation has a workspace of its own. Making one is what spends it."""

from django.core import signing
from django.db import transaction
from django.utils.text import slugify

from orchestrations import errors
from orchestrations.tenancy import audit, members
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import KeyFingerprint, Membership, Workspace

PREFIX = "accounts/setup/"
LIFE_S = 86_400
DEMO_SLUG = "demo"

_SALT = "outlast.first-start"


class AlreadySetUp(errors.Gone):
    code = "already_set_up"


def is_open() -> bool:
    return not Workspace.objects.exclude(slug=DEMO_SLUG).exists()


def new_path() -> str:
    return f"/{PREFIX}{signing.TimestampSigner(salt=_SALT).sign('first')}"


def works(secret: str) -> bool:
    try:
        signing.TimestampSigner(salt=_SALT).unsign(secret, max_age=LIFE_S)
    except signing.BadSignature:
        return False
    return is_open()


@transaction.atomic
def set_up(workspace_name: str, username: str, email: str, password: str) -> Membership:
    KeyFingerprint.objects.select_for_update().first()  # the one row that is always there, so two at once take turns
    if not is_open():
        raise AlreadySetUp("Someone has just used this link.")
    slug = slugify(workspace_name)[:100]
    workspace = Workspace.objects.create(slug="main" if slug in ("", DEMO_SLUG) else slug, name=workspace_name)
    user = members.new_user(username, email, password)
    audit.record(workspace, user.username, "Made this workspace, as its first admin")
    return Membership.objects.create(workspace=workspace, user=user, role=Role.ADMIN)

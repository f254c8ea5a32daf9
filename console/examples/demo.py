from orchestrations.tenancy.access import ensure_member
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership


def load() -> Membership:
    """Sets up the demo workspace and returns its admin. It runs at every `serve --demo`."""
    return ensure_member("demo", "demo", Role.ADMIN)

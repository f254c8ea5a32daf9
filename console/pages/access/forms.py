from collections.abc import Iterable
from typing import Any

from django import forms

from console.accounts.forms import USERNAME
from console.pages.forms import ONE_LINE, EditForm
from orchestrations.spec.durations import DAY_MS
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership, SignInRule, Team

ROLES = [
    (Role.VIEWER.value, "Viewer: reads cases, goals and the library"),
    (Role.SERVICE.value, "Service: also starts goals, sends case events and does tasks"),
    (Role.OPERATOR.value, "Operator: also answers cases, approves and retries"),
    (Role.ADMIN.value, "Admin: also edits, publishes and changes settings"),
]


def _name(**options: Any) -> forms.CharField:
    options = {"max_length": 150, "validators": [ONE_LINE], **options}
    return forms.CharField(widget=forms.TextInput({"autocomplete": "off"}), **options)


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=ROLES, coerce=Role, widget=forms.RadioSelect)


class InvitationForm(RoleForm):
    email = forms.EmailField(label="Mail address", max_length=254, widget=forms.EmailInput({"autocomplete": "off"}))
    field_order = ["email"]


class ServiceAccountForm(RoleForm):
    name = _name(
        validators=[USERNAME],
        help_text="Such as web-shop. It shows beside all that the program does.",
    )
    field_order = ["name"]


class TokenForm(forms.Form):
    name = _name(label="What it is for")
    life_ms = forms.TypedChoiceField(
        label="Expires",
        choices=[*((str(days * DAY_MS), f"In {days} days") for days in (7, 30, 90, 365)), ("never", "Never")],
        coerce=lambda chosen: None if chosen == "never" else int(chosen),
        initial=str(90 * DAY_MS),
    )


class TeamForm(EditForm):
    name = _name(help_text="Such as tier-2. If you change it, orchestrations that use the old name go on working.")

    def __init__(self, data: Any, members: Iterable[Membership], team: Team | None = None) -> None:
        initial = {"name": team.name, "members": sorted(one.pk for one in team.members.all())} if team else None
        super().__init__(data, initial=initial)
        self.fields["members"] = forms.TypedMultipleChoiceField(
            choices=[(member.pk, member.user.username) for member in members],
            coerce=int,
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )


class SignInRuleForm(forms.Form):
    rule = forms.TypedChoiceField(
        label="Require",
        choices=[(SignInRule.ANY.value, "Neither"), *SignInRule.choices[1:]],
        coerce=SignInRule,
        widget=forms.RadioSelect,
    )

"""Whom a reply will reach, as the composer shows it, and the dialog that changes that."""

import secrets
from dataclasses import dataclass
from email.utils import getaddresses

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import posted
from console.pages.responses import done, form_dialog
from goals import engine
from goals.kernel import commands as c
from goals.kernel import replies
from goals.mail import servers
from goals.mail.replies import why_unmailable
from goals.queries import case_queries, conversation
from goals.queries.goal_queries import GoalView
from orchestrations import limits
from orchestrations.spec import updates as u
from orchestrations.tenancy.actor import Role

NO_REQUESTER = "This reply will reach nobody by mail. The case has no address."
NO_SERVER = "This reply will reach nobody by mail. No mail server is set up, and an admin can add one in Settings."


@dataclass(frozen=True)
class Recipient:
    address: str
    name: str
    gets_drafts: bool = True
    is_reachable: bool = True


@dataclass(frozen=True)
class Recipients:
    to: Recipient | None
    cc: list[Recipient]
    warning: str


def of(view: GoalView) -> Recipients:
    details, workspace_pk = view.case.details, view.stored.keys.workspace_pk
    if details.requester is None:
        return Recipients(None, [], NO_REQUESTER)
    names, ours = conversation.names(view), servers.own_addresses(workspace_pk)
    automatic = replies.automatic_cc(details)
    cc = [
        Recipient(one, names.get(one.lower(), ""), one in automatic, not why_unmailable(one, ours))
        for one in details.cc
    ]
    fault = why_unmailable(details.requester, ours)
    warning = f"This reply will reach nobody by mail. {fault}" if fault else server_warning(workspace_pk)
    return Recipients(Recipient(details.requester, names.get(details.requester.lower(), "")), cc, warning)


def server_warning(workspace_pk: int) -> str:
    return "" if servers.server_of(workspace_pk) else NO_SERVER


class AddressField(forms.CharField):
    """Takes one address, with or without a name before it."""

    def __init__(self, label: str, *, required: bool = True, help_text: str = "") -> None:
        widget = forms.TextInput({"inputmode": "email", "autocomplete": "off", "spellcheck": "false"})
        super().__init__(
            label=label, required=required, help_text=help_text, max_length=limits.LINE_CHARS, widget=widget
        )

    def clean(self, value: object) -> str:
        typed = super().clean(value)
        return typed and _address_in(typed)


class AddressesField(forms.CharField):
    """Takes addresses with commas, semicolons or line breaks between them."""

    def __init__(self, label: str) -> None:
        widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false"})
        super().__init__(
            label=label,
            required=False,
            help_text="Put commas between addresses.",
            max_length=limits.IN_COPY * limits.LINE_CHARS,
            widget=widget,
        )

    def clean(self, value: object) -> list[str]:
        typed = super().clean(value).replace(";", ",").replace("\n", ",").strip(", \r")
        found = [address for name, address in getaddresses([typed]) if name or address]
        if len(found) > limits.IN_COPY:
            raise forms.ValidationError(f"At most {limits.IN_COPY} addresses can be in copy.")
        return [_address_in(one) for one in (found if len(found) >= typed.count("@") and found else [typed]) if typed]


def _address_in(typed: str) -> str:
    try:
        return u.one_address(typed)
    except ValueError:
        raise forms.ValidationError(f"“{typed[:80]}” is not a mail address like ida@example.com.") from None


class RecipientsForm(forms.Form):
    requester = AddressField("To", required=False, help_text="Leave it empty, and no reply is mailed.")
    cc = AddressesField("In copy")
    requester_before = forms.CharField(widget=forms.HiddenInput, required=False)
    cc_before = forms.CharField(widget=forms.HiddenInput, required=False)

    def change(self, cc_now: tuple[str, ...]) -> u.SetDetails:
        """Makes an update of only what this person changed, so that whoever was put in copy meanwhile stays there."""
        typed = self.cleaned_data
        before = typed["cc_before"].split(", ")
        kept = [address for address in cc_now if address in typed["cc"] or address not in before]
        cc = replies.in_copy(None, [*kept, *(address for address in typed["cc"] if address not in before)])
        requester = None if typed["requester"] == typed["requester_before"] else typed["requester"]
        return u.SetDetails.model_construct(requester=requester, cc=list(cc))


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def change(request: PageRequest, case_id: str) -> HttpResponse:
    view = case_queries.case(request.caller, case_id)
    details = view.case.details
    now = {"requester": details.requester or "", "cc": ", ".join(details.cc)}
    form = RecipientsForm(posted(request), initial=now | {f"{name}_before": value for name, value in now.items()})
    if not form.is_valid():
        return form_dialog(request, form, "Who gets replies", "Save", "This holds for every later reply in the case.")
    command = c.Update(secrets.token_hex(16), form.change(details.cc))
    engine.execute_on_case(request.caller, view.state.orchestration_id, details.key, command)
    return done("Saved")

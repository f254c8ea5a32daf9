"""The form of each kind of mailbox."""

import re
import secrets
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.db import transaction

from console.api.mail_providers import PROVIDERS
from console.pages.forms import ONE_LINE, DurationField, EditForm, set_choices
from console.pages.namesakes import refuse_namesake
from console.pages.phrases import told_apart
from goals import egress
from goals.mail import mailboxes, servers
from goals.mail.letters import plain_address
from goals.mail.models import Mailbox, Security
from orchestrations import library
from orchestrations.tenancy import vault
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.members import NameTaken

_NO_DESK = "First publish an orchestration that has an inbox, such as the support example."
_ACCOUNT = ("host", "port", "security", "username")


def _secret_input() -> forms.PasswordInput:
    return forms.PasswordInput({"autocomplete": "new-password"})


class MailboxForm(EditForm):
    name = forms.CharField(max_length=200, help_text="Such as the address that customers write to.")
    orchestration = forms.ChoiceField(label="Opens cases in")
    checks_dmarc = forms.BooleanField(
        label="Its server checks DMARC",
        required=False,
        help_text="Only if it adds an Authentication-Results header to every mail. Otherwise no sender is verified.",
    )
    enabled = forms.BooleanField(label="Take mail from it", required=False)

    def __init__(self, box: Mailbox, data: Any = None) -> None:
        self.box = box
        columns = {name: getattr(box, name, None) for name in self.base_fields if name != "orchestration"}
        super().__init__(data, initial=columns | {"orchestration": box.orchestration_id})
        every = library.all_of(box.workspace)
        rows = [row for row in every if row.pk == box.orchestration_id or mailboxes.makes_cases(row)]
        labels = told_apart({row.slug: row.name for row in rows})
        choices = [(row.pk, labels[row.slug]) for row in rows]
        set_choices(self, "orchestration", choices)
        if not choices:
            self.fields["orchestration"].help_text = _NO_DESK
        self.order_fields([name for name in self.fields if name not in ("checks_dmarc", "enabled")])
        if box.is_known_to_check_dmarc:
            del self.fields["checks_dmarc"]

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        try:
            if not self.box.pk:
                refuse_namesake("a mailbox", name, mailboxes.all_of(self.box.workspace).values_list("name", flat=True))
        except NameTaken as refusal:
            raise forms.ValidationError(refusal.detail) from None
        return name

    def changes(self) -> dict[str, Any]:
        given = self.cleaned_data
        switches = {"enabled": given["enabled"], "checks_dmarc": given.get("checks_dmarc", False)}
        return {"name": given["name"], "orchestration_id": given["orchestration"], **switches}

    def save(self, caller: Caller) -> None:
        if self.box.pk:
            mailboxes.change(caller, self.box, self.changes())
        else:
            mailboxes.add(caller, self.filled(self.changes()))

    def filled(self, changes: dict[str, Any]) -> Mailbox:
        for name, value in changes.items():
            setattr(self.box, name, value)
        return self.box


class PolledForm(MailboxForm):
    folder = forms.CharField(
        max_length=500,
        validators=[ONE_LINE],
        help_text="Its unread mail is taken, and then all that arrives. Each is marked as read, and none is deleted.",
    )
    every_ms = DurationField(label="Look every", min_ms=1_000, max_ms=86_400_000)

    def changes(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in (*_ACCOUNT, "folder", "every_ms") if name in self.fields}
        moved = any(given[name] != getattr(self.box, name) for name in given.keys() & {"host", "username", "folder"})
        return super().changes() | given | ({"uid_validity": None} if moved else {})


class AccountForm(PolledForm):
    """A mailbox that signs in by OAuth. It is named by its address, and its server is the provider's."""

    field_order = ["username", "orchestration"]

    name = None  # type: ignore[assignment]
    username = forms.CharField(
        label="Address",
        max_length=200,
        help_text="That of whoever signed in, or of a shared mailbox on which they have Full Access and Send As.",
    )
    sends = forms.BooleanField(label="Also send replies and notifications from this address", required=False)

    def __init__(self, box: Mailbox, data: Any = None) -> None:
        super().__init__(box, data)
        assert box.account
        if not box.account.provider.has_shared_mailboxes:
            self.fields["username"].disabled, self.fields["username"].help_text = True, ""
        self.initial["sends"] = True
        self.fields["sends"] = self.fields.pop("sends")  # last
        if box.pk or servers.server_of(box.workspace_id):
            del self.fields["sends"]

    def clean_username(self) -> str:
        address = plain_address(self.cleaned_data["username"])
        if not (address and address.isascii()):
            raise forms.ValidationError("Enter a mail address like help@example.com.")
        self.cleaned_data["name"] = address.lower()
        return address.lower()

    @transaction.atomic
    def save(self, caller: Caller) -> None:
        super().save(caller)
        if self.cleaned_data.get("sends") and (account := self.box.account):
            servers.configure(caller, servers.MailSettings(from_address=self.box.username, account=account.account_id))


class ImapForm(PolledForm):
    field_order = ["name", "orchestration", *_ACCOUNT, "password"]

    host = forms.CharField(label="Server", max_length=253, widget=forms.TextInput({"placeholder": "imap.example.com"}))
    port = forms.IntegerField(min_value=1, max_value=65_535, help_text="Usually 993 with TLS, and 143 with STARTTLS.")
    security = forms.ChoiceField(choices=Security.choices)
    username = forms.CharField(
        label="User name", max_length=320, validators=[ONE_LINE], widget=forms.TextInput({"autocomplete": "off"})
    )
    password = forms.CharField(max_length=1_000, strip=False, validators=[ONE_LINE], widget=_secret_input())

    def __init__(self, box: Mailbox, data: Any = None) -> None:
        super().__init__(box, data)
        if box.sealed_password:
            self.fields["password"].required = False
            self.fields["password"].help_text = "Leave it empty to keep the one that is saved."
        # A test or a mistake in another field must not cost the password that was typed.
        self.fields["password"].widget.render_value = True

    def clean_host(self) -> str:
        host: str = self.cleaned_data["host"].lower().strip("[]")
        if not re.fullmatch(r"[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", host):
            raise forms.ValidationError("Enter only the server's name, such as imap.example.com.")
        return host

    def clean(self) -> None:
        """Checks that the server may be called, and that a saved password goes only where it was entered for."""
        if self.cleaned_data.keys() >= {"host", "port"}:
            try:
                egress.check(egress.url_of(self.cleaned_data["host"], self.cleaned_data["port"]))
            except egress.Refused as refused:
                self.add_error("host", str(refused))
        moved = any(self.cleaned_data.get(name) != getattr(self.box, name) for name in _ACCOUNT)
        if moved and not self.errors and not self.cleaned_data["password"]:
            self.add_error("password", "Enter the password again, since the server or the user has changed.")

    def changes(self) -> dict[str, Any]:
        password = self.cleaned_data["password"]
        return super().changes() | ({"sealed_password": vault.seal(password)} if password else {})


class ProviderForm(MailboxForm):
    key = forms.CharField(
        max_length=2_000,
        required=False,
        widget=_secret_input(),
        validators=[RegexValidator(r"\A[ -~]*\Z", "A key has only ASCII characters.")],
    )
    renew = forms.BooleanField(label="Make a new password for the URL. The old one stops working.", required=False)

    def __init__(self, box: Mailbox, data: Any = None) -> None:
        super().__init__(box, data)
        provider = PROVIDERS[box.kind]
        if not (box.pk and provider.presents_password):
            del self.fields["renew"]
        if not provider.key_option:
            del self.fields["key"]
            return
        self.fields["key"].label = f"{provider.label}’s {provider.key_label}"
        later = f"If {provider.label} wants the URL first, save without it and come back."
        self.fields["key"].help_text = "Leave it empty to keep the one that is saved." if box.sealed_key else later

    def changes(self) -> dict[str, Any]:
        changes = super().changes()
        if key := self.cleaned_data.get("key"):
            changes["sealed_key"] = vault.seal(key)
        if self.cleaned_data.get("renew") or not self.box.sealed_password:
            changes["sealed_password"] = vault.seal(secrets.token_hex(20))
        return changes


def form_for(box: Mailbox, data: Any = None) -> MailboxForm:
    if box.account:
        return AccountForm(box, data)
    return ImapForm(box, data) if box.is_imap else ProviderForm(box, data)

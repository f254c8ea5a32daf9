from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from django import forms
from django.utils.html import format_html

from console.pages.forms import EditForm, set_choices
from console.pages.phrases import plain
from goals.deliveries import feed
from goals.deliveries.destinations import SubscriptionSettings
from goals.deliveries.failures import InvalidSetting
from goals.deliveries.models import Transport
from goals.mail.models import MailAccount
from goals.mail.servers import MailSettings
from orchestrations import limits
from orchestrations.tenancy.models import Membership

T = TypeVar("T")


def _text(label: str, help_text: str = "", *, required: bool = False, long: bool = False) -> forms.CharField:
    widget = forms.TextInput(attrs={"autocomplete": "off", "spellcheck": "false"})
    max_length = limits.LINE_CHARS if long else limits.KEY_CHARS
    return forms.CharField(label=label, help_text=help_text, required=required, max_length=max_length, widget=widget)


class SettingsForm(EditForm):
    def attempt(self, save: Callable[[], T]) -> T | None:
        """Calls `save` if the form is valid, and otherwise returns None.

        What `save` refuses becomes an error beside its field.
        """
        try:
            return save() if self.is_valid() else None
        except InvalidSetting as error:
            self.add_error(error.field, plain(error.problem))
            return None


class MailServerForm(SettingsForm):
    use_required_attribute = False

    from_address = _text("From address", "Customers answer to it, so its mail should come in here.", required=True)
    from_name = _text("From name")
    other_addresses = _text(
        "Other addresses", "With commas between. Whoever writes to one of these is answered from it.", long=True
    )
    transport = forms.ChoiceField(label="Send through", choices=Transport.choices)
    host = _text("Server")
    security = forms.ChoiceField(
        label="Encryption",
        choices=[("starttls", "STARTTLS (port 587)"), ("tls", "TLS (port 465)"), ("none", "None (port 25)")],
        help_text="With encryption, the certificate is always checked.",
    )
    port = forms.IntegerField(required=False, min_value=1, max_value=65_535, help_text="If it is not the usual one.")
    username = _text("User name")
    api_url = _text("API URL", "If it is not the usual one, as for an account in the EU.", long=True)
    secret = forms.CharField(
        label="Password or API key",
        required=False,
        max_length=limits.LINE_CHARS,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
    )

    def __init__(
        self, data: Any, initial: dict[str, Any], accounts: Iterable[MailAccount], *, has_secret: bool
    ) -> None:
        super().__init__(data, initial=initial)
        set_choices(self, "transport", [*Transport.choices, *((one.account_id, str(one)) for one in accounts)])
        self.fields["host"].looks_required = self.fields["secret"].looks_required = True  # type: ignore[attr-defined]
        self.fields["port"].widget.attrs["class"] = "short"
        kept = "One is stored. Leave this empty to keep it."
        self.fields["secret"].help_text = kept if has_secret else "It is stored encrypted, and never shown again."

    def clean_other_addresses(self) -> list[str]:
        addresses: list[str] = self.cleaned_data["other_addresses"].replace(",", " ").replace(";", " ").split()
        if len(addresses) > 50 or any(len(address) > limits.KEY_CHARS for address in addresses):
            raise forms.ValidationError("Give at most 50 mail addresses, with commas between.")
        return addresses

    def settings(self) -> MailSettings:
        through = self.cleaned_data["transport"]
        account = {} if through in Transport.values else {"transport": Transport.SMTP.value, "account": through}
        return MailSettings(**self.cleaned_data | account)


class SubscriptionForm(SettingsForm):
    url = _text("URL", "Each event is posted here as JSON.", required=True, long=True)
    name = _text("Name")
    events = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        choices=[
            (name, format_html('<span>{} <span class="muted">· {}</span></span>', group.label, group.about))
            for name, group in feed.GROUPS.items()
        ],
        error_messages={"required": "Choose at least one."},
        help_text="Internal notes are never sent.",
    )

    def settings(self) -> SubscriptionSettings:
        return SubscriptionSettings(**self.cleaned_data)


class ChatForm(SettingsForm):
    url = _text("Incoming webhook URL", "It is stored encrypted, and never shown again.", required=True, long=True)
    name = _text("Name", "Such as the room's.")
    audience = forms.ChoiceField(label="Post", required=False)

    def __init__(self, data: Any, names: Sequence[str]) -> None:
        super().__init__(data, prefix="chat")
        set_choices(self, "audience", [("", "All notifications"), *((one, f"Only those for {one}") for one in names)])
        self.fields["audience"].looks_required = True  # type: ignore[attr-defined]


class NotificationMailForm(SettingsForm):
    on = forms.BooleanField(label="Mail each notification to the people it is for", required=False)

    def __init__(self, data: Any, members: Sequence[Membership], addresses: dict[int, str], *, on: bool) -> None:
        super().__init__(data, initial={"on": on} | {f"member_{pk}": address for pk, address in addresses.items()})
        self._members = {f"member_{member.pk}": member for member in members}
        for name, member in self._members.items():
            self.fields[name] = _text(member.user.username)
            self.fields[name].widget.attrs["placeholder"] = "No address: the bell only"

    def addresses(self) -> dict[Membership, str]:
        """Returns only the addresses that were changed, so that the others go on following their accounts."""
        changed = (name for name in self.changed_data if name in self._members and name in self.data)
        return {self._members[name]: self.cleaned_data[name] for name in changed}

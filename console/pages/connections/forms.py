from decimal import Decimal
from typing import Any

from django import forms

from console.pages.forms import EditForm, TextField
from orchestrations import limits
from orchestrations.spec import documents
from orchestrations.tenancy import connections
from orchestrations.tenancy.connections import MICRO_PER_USD, MODEL_FIELDS, Changes, NewConnection
from orchestrations.tenancy.models import CONTEXT_TOKENS, Connection

_ADDRESSES = {
    "http": ("https://api.example.com/v1", "A step may give just a path, which goes after this."),
    "model": ("https://api.example.com/v1", "The base URL of an OpenAI-compatible API. It often ends in /v1."),
    "mcp": ("https://tools.example.com/mcp", "The server's Streamable HTTP endpoint."),
}
_LIMIT_HELP = "Past this, steps wait their turn."
_AUTHS = [("bearer", "Bearer token"), ("header", "Named header"), ("basic", "Basic (user:password)")]


class PriceField(forms.DecimalField):
    """Takes a price in dollars and cleans it to millionths."""

    def __init__(self, label: str, help_text: str) -> None:
        bounds: dict[str, Any] = {"min_value": 0, "max_value": connections.HIGHEST_PRICE_USD, "decimal_places": 6}
        super().__init__(label=label, help_text=help_text, required=False, **bounds)

    def prepare_value(self, value: Any) -> Any:
        return dollars(value) if isinstance(value, int) else value

    def clean(self, value: Any) -> int | None:
        price = super().clean(value)
        return None if price is None else int(price * MICRO_PER_USD)


class ObjectField(TextField):
    """Takes a JSON object, and nothing for an empty one."""

    def prepare_value(self, value: Any) -> Any:
        return "" if value == "{}" else value

    def clean(self, value: Any) -> Any:
        try:
            fields = documents.parse(super().clean(value) or "{}")
        except documents.NotJson as error:
            raise forms.ValidationError(str(error)) from None
        if not isinstance(fields, dict):
            raise forms.ValidationError("Write a JSON object, in braces.")
        return fields


def dollars(micro_usd: int) -> str:
    return f"{(Decimal(micro_usd) / MICRO_PER_USD).normalize():f}"


class ConnectionForm(EditForm):
    name = forms.CharField(max_length=limits.KEY_CHARS, help_text="Steps use it to name this connection.")
    url = forms.CharField(label="Address", max_length=limits.REFERENCE_CHARS)
    model = forms.CharField(max_length=limits.KEY_CHARS, help_text="As its provider spells it.")
    dialect = forms.ChoiceField(
        required=False, choices=[("", "Not stated: try each in turn"), *Connection.Dialect.choices]
    )
    secret = forms.CharField(
        required=False,
        max_length=2 * limits.REFERENCE_CHARS,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="It is stored encrypted, goes to this address alone, and is never shown again.",
    )
    remove_secret = forms.BooleanField(label="Remove the saved secret", required=False)
    auth = forms.ChoiceField(label="Send the secret as", choices=_AUTHS)
    header = forms.CharField(
        label="Header name",
        required=False,
        max_length=limits.KEY_CHARS,
        widget=forms.TextInput(attrs={"placeholder": "X-Api-Key"}),
    )
    input_micro_usd_per_million = PriceField("$ per million tokens in", "A cost budget needs both prices.")
    output_micro_usd_per_million = PriceField("$ per million tokens out", "Enter 0 for a model that is free.")
    cached_input_micro_usd_per_million = PriceField("$ per million cached tokens in", "Empty means as other input.")
    context_tokens = forms.IntegerField(
        label="Context, in tokens",
        required=False,
        min_value=connections.LEAST_CONTEXT_TOKENS,
        max_value=connections.MOST_CONTEXT_TOKENS,
        help_text="Past this, old turns are summarized.",
    )
    sees_images = forms.BooleanField(label="The model sees pictures", required=False)
    max_output_tokens = forms.IntegerField(
        label="Most tokens in one answer", required=False, min_value=1, max_value=connections.MOST_OUTPUT_TOKENS
    )
    extra_body = ObjectField(
        label="Extra body fields",
        required=False,
        widget=forms.Textarea(attrs={"rows": 2, "class": "mono", "placeholder": '{"reasoning_effort": "none"}'}),
        help_text="JSON that is added to every request.",
    )
    max_calls_at_once = forms.IntegerField(
        label="Most calls at once", required=False, min_value=1, max_value=connections.MOST_CALLS, help_text=_LIMIT_HELP
    )
    max_calls_per_minute = forms.IntegerField(
        label="Most calls a minute",
        required=False,
        min_value=1,
        max_value=connections.MOST_CALLS,
        help_text=_LIMIT_HELP,
    )
    is_default = forms.BooleanField(
        label="Default model",
        required=False,
        help_text="For model steps that name none. In versions published from now on, also for steps with only "
        "an objective.",
    )

    def __init__(self, row: Connection, data: Any = None) -> None:
        """Builds the form for a connection. `row` is unsaved for a new one."""
        initial = {name: getattr(row, name) for name in self.base_fields if hasattr(row, name)}
        super().__init__(data, initial=initial, prefix="connection")
        self.row = row
        self.fields["url"].widget.attrs["placeholder"], self.fields["url"].help_text = _ADDRESSES[row.kind]
        unused = [*(() if row.kind == Connection.Kind.MODEL else MODEL_FIELDS), *(["name"] if row.pk else ())]
        if row.sealed_secret:
            self.fields["secret"].help_text = "One is saved. Leave this empty to keep it."
        for name in unused if row.sealed_secret else [*unused, "remove_secret"]:
            del self.fields[name]

    def changes(self) -> Changes:
        return Changes.model_validate(self._given())

    def new(self) -> NewConnection:
        return NewConnection.model_validate({**self._given(), "kind": self.row.kind})

    def sentence(self, field: str, problem: object) -> str:
        return f"{self[field].label}: {problem}"

    def _given(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        if not given.pop("remove_secret", False) and not given["secret"]:
            del given["secret"]
        if given.get("context_tokens", 0) is None:
            given["context_tokens"] = CONTEXT_TOKENS
        return given

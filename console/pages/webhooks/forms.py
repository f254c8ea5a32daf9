from django import forms

from console.pages.forms import set_choices
from goals.webhooks.signatures import SCHEMES
from goals.webhooks.triggers import Settings
from orchestrations import limits


class SecretForm(forms.Form):
    secret = forms.CharField(
        required=False,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),  # a browser would fill a password field
        help_text="Leave it empty to have one made, unless the sender gives you its own.",
    )


class TriggerForm(forms.Form):
    name = forms.CharField(max_length=limits.KEY_CHARS)
    signature_scheme = forms.ChoiceField(
        label="Signature", choices=[(name, scheme.label) for name, scheme in SCHEMES.items()]
    )

    def settings(self) -> Settings:
        given = self.cleaned_data
        return Settings(given["name"], signature_scheme=given["signature_scheme"], enabled=given.get("enabled"))


class NewTriggerForm(SecretForm, TriggerForm):
    workflow = forms.ChoiceField(help_text="Each delivery starts it, until a wait names this trigger.")
    field_order = ["name", "workflow"]

    def offer(self, workflows: dict[str, str]) -> None:
        set_choices(self, "workflow", sorted(workflows.items(), key=lambda choice: choice[1].casefold()))


class ChangeTriggerForm(TriggerForm):
    enabled = forms.BooleanField(label="Accept deliveries", required=False)

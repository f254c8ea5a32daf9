from typing import Any

from django import forms

from console.pages.forms import EditForm, set_choices
from goals.webhooks.models import NO_WORKFLOW
from goals.webhooks.signatures import SCHEMES, STANDARD
from goals.webhooks.triggers import Settings
from orchestrations import limits

RUNS, WAITS = "runs", "waits"


class SecretForm(forms.Form):
    secret = forms.CharField(
        required=False,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),  # a browser would fill a password field
        help_text="Leave it empty to have one made, unless the sender gives you its own.",
    )


class TriggerForm(forms.Form):
    name = forms.CharField(max_length=limits.KEY_CHARS)
    purpose = forms.ChoiceField(
        label="A delivery", choices=[(RUNS, "Starts a run"), (WAITS, "Wakes a wait")], widget=forms.RadioSelect
    )
    signature_scheme = forms.ChoiceField(
        label="Signature", choices=[(name, scheme.label) for name, scheme in SCHEMES.items()], initial=STANDARD
    )

    def settings(self) -> Settings:
        given = self.cleaned_data
        return Settings(
            given["name"],
            signature_scheme=given["signature_scheme"],
            enabled=given.get("enabled"),
            feeds_waits=given["purpose"] == WAITS if "purpose" in self.changed_data else None,
        )


class NewTriggerForm(SecretForm, TriggerForm):
    workflow = forms.ChoiceField(required=False, help_text="The one that it starts. Waking a wait needs none.")
    field_order = ["name", "purpose", "workflow"]

    def offer(self, workflows: dict[str, str]) -> None:
        set_choices(self, "workflow", [("", "None"), *sorted(workflows.items(), key=lambda it: it[1].casefold())])

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("purpose") == WAITS:
            given["workflow"] = NO_WORKFLOW
        elif given.get("purpose") == RUNS and given.get("workflow") == "":
            self.add_error("workflow", "Choose the workflow that it starts.")
        return given


class ChangeTriggerForm(TriggerForm, EditForm):
    enabled = forms.BooleanField(label="Accept deliveries", required=False)

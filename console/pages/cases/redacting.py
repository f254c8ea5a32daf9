"""The dialog that redacts a message or one of its files."""

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import TextField, posted, set_choices
from console.pages.phrases import counted
from console.pages.responses import done, form_dialog
from goals.queries import case_queries
from goals.retention import redaction
from orchestrations import limits
from orchestrations.tenancy.actor import Role

WHOLE = "message"
LEAD = (
    "It is deleted for good, with the original mail. Whatever quotes it in this case, in later messages and in "
    "what workflows and models made of it, gets “[redacted]” in its place. What has been sent out stays sent."
)


class RedactionForm(forms.Form):
    what = forms.ChoiceField(label="What goes")
    also = TextField(
        label="Also take out",
        required=False,
        max_length=limits.REASON_CHARS,
        help_text="One to a line. Numbers, codes and runs of five words are found without this. "
        "Add a password that is a plain word, or what a picture shows.",
    )


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def redact(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    message = redaction.message_in(case_queries.case(request.caller, case_id), seq)
    form, start = RedactionForm(posted(request)), " ".join(message.text.split())
    whole = f"The whole message: “{start[:40]}{'…' if start[40:] else ''}”" if start else "The whole message"
    set_choices(
        form, "what", [(WHOLE, whole), *((file.id, f"Only the file {file.name}") for file in message.attachments)]
    )
    if not form.is_valid():
        return form_dialog(request, form, "Redact for good?", "Redact", LEAD, danger=True)
    what, also = form.cleaned_data["what"], form.cleaned_data["also"].splitlines()
    changed = redaction.redact(request.caller, case_id, seq, None if what == WHOLE else what, also).also_changed
    return done(f"Redacted, and taken out of {counted(len(changed), 'other message')}" if changed else "Redacted")

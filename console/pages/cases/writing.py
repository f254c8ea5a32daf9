"""How a person's replies look: their signature, and a preview of what they have typed."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.forms import TextField, posted
from console.pages.responses import refused_form
from orchestrations import limits
from orchestrations.spec.updates import Reply
from orchestrations.tenancy.actor import Role


class SignatureForm(forms.Form):
    signature = TextField(
        required=False,
        max_length=limits.LINE_CHARS,
        widget=forms.Textarea({"rows": 4, "dir": "auto"}),
        help_text="Markdown. It ends each reply that you send from these pages, unless you untick it there. "
        "A workflow’s own replies are never signed with it.",
    )


class PreviewForm(forms.Form):
    text = TextField(max_length=limits.MARKDOWN_CHARS, error_messages={"required": "Write something first."})


def signature_in(request: PageRequest) -> str | None:
    """Gives the sender's signature, if the form asks for it."""
    return request.member.signature or None if request.POST.get("signed") else None


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def signature(request: PageRequest) -> HttpResponse:
    member = request.member
    form = SignatureForm(posted(request), initial={"signature": member.signature})
    if not form.is_valid():
        return render(request, "cases/signature.html", {"form": form, "signature": member.signature})
    member.signature = form.cleaned_data["signature"]
    member.save(update_fields=["signature"])
    messages.success(request, "Saved")
    return redirect("settings_signature")


@require_POST
@signed_in(Role.OPERATOR)
def preview(request: PageRequest) -> HttpResponse:
    form = PreviewForm(request.POST)
    if not form.is_valid():
        return refused_form(form)
    text = Reply(text=form.cleaned_data["text"], signature=signature_in(request)).signed_text
    return render(request, "cases/preview.html", {"text": text, "has_signature": bool(request.member.signature)})

"""The settings of mailboxes."""

from contextlib import suppress

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from console.accounts.guard import PageRequest, signed_in
from console.api import mail_providers
from console.api.mail_providers import PROVIDERS
from console.pages.forms import posted
from console.pages.mail.forms import form_for
from console.pages.responses import back_to, done, page_or_partial, refused
from goals.mail import blocked, imap, mailboxes, refusals
from goals.mail.imap import MailboxFailure
from goals.mail.models import IMAP, Mailbox
from goals.mail.oauth import accounts, providers
from orchestrations.spec.documents import storable
from orchestrations.tenancy import vault
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

KINDS = {IMAP: "IMAP"} | {kind: provider.label for kind, provider in PROVIDERS.items()}


@signed_in(Role.ADMIN)
@require_safe
def index(request: PageRequest) -> HttpResponse:
    context: dict[str, object] = {
        "rows": [(box, _kind_of(box)) for box in mailboxes.all_of(request.caller.workspace)],
        "accounts": accounts.all_of(request.caller.workspace),
        "providers": PROVIDERS,
        "account_providers": providers.PROVIDERS,
    }
    return page_or_partial(request, "mail/mailboxes.html", "mailboxes", context)


def _kind_of(box: Mailbox) -> str:
    return box.account.provider.label if box.account else KINDS[box.kind]


def _new_mailbox(workspace: Workspace, kind: str, account_id: str) -> Mailbox:
    if account_id and (account := accounts.get(workspace, account_id)).username:
        return mailboxes.new_in(account)
    if kind not in KINDS:
        raise Http404
    return Mailbox(workspace=workspace, kind=kind)


@signed_in(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: PageRequest, mailbox_id: str = "", kind: str = "", account_id: str = "") -> HttpResponse:
    workspace = request.caller.workspace
    box = mailboxes.get(workspace, mailbox_id) if mailbox_id else _new_mailbox(workspace, kind, account_id)
    form = form_for(box, posted(request))
    context: dict[str, object] = {"box": box, "form": form, "kind": _kind_of(box), "title": box.name}
    context["refused"] = refusals.of(box) if box.pk else []
    context["blocked"] = blocked.all_of(workspace).filter(orchestration=box.orchestration_id).count() if box.pk else 0
    if form.is_valid() and "test" not in request.POST:
        form.save(request.caller)
        messages.success(request, f"Saved {form.changes()['name']}")
        return redirect("settings_mailboxes") if box.is_imap else redirect("mailbox", box.mailbox_id)
    if box.pk and not box.is_imap:
        with suppress(vault.Unreadable):  # the form can make a new password
            context["webhook_url"] = mail_providers.webhook_url(box, request)
    if form.is_valid():
        try:
            context["passed"] = _tried(request, form.filled(form.changes()))
        except MailboxFailure as failure:
            context["failed"] = str(failure)
    return render(request, "mail/mailbox.html", context)


@signed_in(Role.ADMIN)
@require_POST
def test(request: PageRequest, mailbox_id: str) -> HttpResponse:
    try:
        said = _tried(request, mailboxes.get(request.caller.workspace, mailbox_id))
    except MailboxFailure as failure:
        return refused(str(failure))
    mailboxes.poll_soon(request.caller, mailbox_id)
    return done(said)


def _tried(request: PageRequest, box: Mailbox) -> str:
    """Tests the connection to a mailbox, without taking or marking any mail."""
    if not mailboxes.makes_cases(box.orchestration):
        raise MailboxFailure(f"{box.orchestration.name} opens no cases: it is archived, or has no inbox.")
    if box.is_imap:
        with imap.opened(box) as folder:
            unread = len(folder.search("UNSEEN UNDELETED"))
        return f"Signed in. {box.folder} has {unread} unread mail{pluralize(unread)}."
    try:
        mail_providers.reader_for(box, request)
    except vault.Unreadable as unreadable:
        raise MailboxFailure(str(unreadable)) from None
    return f"Outlast is ready for {KINDS[box.kind]}. To test the whole way, send a mail to the address."


@signed_in(Role.ADMIN)
@require_POST
def remove(request: PageRequest, mailbox_id: str) -> HttpResponse:
    box = mailboxes.get(request.caller.workspace, mailbox_id)
    mailboxes.remove(request.caller, box)
    return back_to(request, "settings_mailboxes", f"Removed {box.name}")


@signed_in(Role.ADMIN)
@require_POST
def clear_refusals(request: PageRequest, mailbox_id: str) -> HttpResponse:
    box = mailboxes.get(request.caller.workspace, mailbox_id)
    refusals.clear(request.caller, box, [storable(digest) for digest in request.POST.getlist("seen")])
    return redirect("mailbox", mailbox_id)

"""New case: a person writes to a customer first."""

from django import forms
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_http_methods
from django_htmx.http import trigger_client_event

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases import recipients
from console.pages.cases.updates import MessageField
from console.pages.cases.writing import signature_in
from console.pages.forms import ONE_LINE, posted, set_choices
from console.pages.phrases import told_apart
from console.pages.responses import back_to, form_dialog, refused
from goals.desk import opening
from goals.kernel.refusals import StateConflict
from goals.mail import servers
from goals.mail.replies import why_unmailable
from goals.queries import queue
from orchestrations import limits
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

ALREADY_OPENED = "Your first try did open a case, and it is in the queue. Sending this again opens a second one."


class NewCaseForm(forms.Form):
    once = forms.CharField(widget=forms.HiddenInput, max_length=limits.KEY_CHARS)  # static/js/queue.js fills it in
    requester = recipients.AddressField("To")
    cc = recipients.AddressesField("In copy")
    subject = forms.CharField(max_length=limits.LINE_CHARS, validators=[ONE_LINE])
    text = MessageField(label="Message", widget=forms.Textarea({"rows": 7, "dir": "auto", "data-draft": "new-case"}))
    signed = forms.BooleanField(label="Add my signature", required=False, initial=True)
    orchestration = forms.ChoiceField(label="Handled by", help_text="This takes the customer’s answer.")

    def __init__(self, data: QueryDict | None, workspace: Workspace, desks: dict[str, str]) -> None:
        super().__init__(data, initial={"orchestration": next(iter(desks))})
        self._workspace = workspace
        set_choices(self, "orchestration", told_apart(desks).items())
        if len(desks) == 1:
            self.fields["orchestration"].widget = forms.HiddenInput()

    def clean_requester(self) -> str:
        address: str = self.cleaned_data["requester"]
        if fault := why_unmailable(address, servers.own_addresses(self._workspace.pk)):
            raise forms.ValidationError(fault)
        return address


@require_http_methods(["GET", "POST"])
@signed_in(Role.OPERATOR)
def new_case(request: PageRequest) -> HttpResponse:
    caller = request.caller
    if not (desks := queue.desks(caller)):
        return refused("A case needs a published orchestration that has an inbox, and this workspace has none.")
    form = NewCaseForm(posted(request), caller.workspace, desks)
    if not request.member.signature:
        del form.fields["signed"]
    if not form.is_valid():
        return form_dialog(request, form, "New case", "Send", recipients.server_warning(caller.workspace.pk), wide=True)
    typed = form.cleaned_data
    said = typed["requester"], typed["subject"], typed["text"], tuple(typed["cc"])
    first = opening.FirstReply(*said, markdown=True, signature=signature_in(request))
    try:
        view, _ = opening.open_case(caller, typed["orchestration"], typed["once"], first)
    except StateConflict:
        return trigger_client_event(refused(ALREADY_OPENED), "case:opened")
    return trigger_client_event(back_to(request, "case", "Case opened", view.case.details.case_id), "case:opened")

"""The routes that the shell itself needs."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join
from django.views.decorators.http import require_safe

from console.accounts.guard import PageRequest, signed_in
from console.pages import navigation
from console.pages.templatetags.shell import banner_element, count_element


@require_safe
@signed_in()
def counts(request: PageRequest) -> HttpResponse:
    elements = [(count_element(name, text),) for name, text in navigation.counts(request.caller).items()]
    return HttpResponse(format_html_join("", "{}", [*elements, (banner_element(request.caller),)]))


@require_safe
@signed_in()
def settings(request: PageRequest) -> HttpResponse:
    return redirect(navigation.links(navigation.SETTINGS, request.caller)[0].url)

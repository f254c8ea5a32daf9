"""The product's routes, and pages that show what the guard let through."""

from django.http import HttpResponse
from django.urls import path

from console import urls
from console.accounts.guard import signed_in
from orchestrations.tenancy.actor import Role


def who(request):
    return HttpResponse(f"{request.caller.actor.name} in {request.caller.workspace.slug}")


def broken(request):
    raise RuntimeError("a detail for the log alone")


urlpatterns = [
    path("who", signed_in()(who)),
    path("who-operates", signed_in(Role.OPERATOR)(who)),
    path("broken", broken),
    *urls.urlpatterns,
]

"""Writes and checks URLs with a password in them, which is how mail providers take one."""

from anymail.utils import get_request_basic_auth
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from console.accounts import links
from console.api.http import error
from orchestrations.tenancy import vault

USER = "outlast"


def credentials(sealed_password: str) -> str:
    return f"{USER}:{vault.unseal(sealed_password)}"


def absolute(request: HttpRequest, path: str, sealed_password: str | None) -> str:
    url = links.absolute(request, path)
    return url if sealed_password is None else url.replace("://", f"://{credentials(sealed_password)}@", 1)


def presents(request: HttpRequest, sealed_password: str) -> bool:
    return constant_time_compare(get_request_basic_auth(request) or "", credentials(sealed_password))


def unauthorized() -> HttpResponse:
    response = error(401, "unauthorized", "The password or the signature is wrong.")
    response["WWW-Authenticate"] = 'Basic realm="Outlast"'  # Amazon sends its password only when asked
    return response

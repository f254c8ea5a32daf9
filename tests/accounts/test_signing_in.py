import pytest
from django.test import Client

from console.accounts.links import new_login_path
from orchestrations.tenancy.access import ensure_member
from orchestrations.tenancy.actor import Role

pytestmark = [pytest.mark.django_db, pytest.mark.urls("tests.accounts.urls")]

PASSWORD = "correct horse battery"


@pytest.fixture
def ada():
    membership = ensure_member("acme", "ada", Role.VIEWER)
    membership.user.set_password(PASSWORD)
    membership.user.save()
    return membership


@pytest.fixture
def visitor(client, ada):
    client.post(new_login_path(ada))
    return client


def test_opening_a_link_signs_nobody_in_and_its_button_works_once(client, ada):
    path = new_login_path(ada)

    assert [client.get(path).text.count("<form") for _ in range(2)] == [1, 1]
    assert client.get("/who").status_code == 302
    assert client.post(path).url == "/"
    assert client.get("/who").text == "ada in acme"

    latecomer = Client()
    assert [latecomer.get(path).status_code, latecomer.post(path).status_code] == [410, 410]
    assert latecomer.get("/who").status_code == 302


@pytest.mark.parametrize("username", ["ada", "grace"])
def test_a_link_replaces_the_session_and_leads_to_its_own_workspace(visitor, username):
    ensure_member("acme", username, Role.VIEWER)

    visitor.post(new_login_path(ensure_member("globex", username, Role.VIEWER)))

    assert visitor.get("/who").text == f"{username} in globex"


def test_a_form_from_another_site_does_not_use_a_link_up(client, ada):
    path = new_login_path(ada)

    refused = Client(enforce_csrf_checks=True).post(path)

    assert (refused.status_code, "This form has expired" in refused.text) == (403, True)
    assert client.get(path).status_code == 200


def test_a_password_signs_in_and_returns_to_the_page_that_was_asked_for(client, ada):
    sign_in_url = client.get("/who?tab=1").url

    assert "not correct" in client.post(sign_in_url, {"login": "ada", "password": "wrong"}).text
    assert client.post(sign_in_url, {"login": "Ada", "password": PASSWORD}).url == "/who?tab=1"
    assert client.get("/who").text == "ada in acme"


def test_signing_in_never_leads_to_another_site(client, ada):
    response = client.post("/accounts/login/?next=https://example.org/", {"login": "ada", "password": PASSWORD})

    assert response.url == "/"


def test_only_a_post_signs_out(visitor):
    visitor.get("/accounts/logout/")
    assert visitor.get("/who").status_code == 200

    visitor.post("/accounts/logout/")
    assert visitor.get("/who").status_code == 302


def test_nobody_can_sign_up(client):
    assert client.get("/accounts/signup/").status_code == 404


def test_a_signed_out_fragment_request_sends_the_whole_page_to_sign_in(client):
    response = client.get("/who", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/goals?a=1"})

    assert (response.status_code, response["HX-Redirect"]) == (401, "/accounts/login/?next=/goals%3Fa%3D1")


def test_a_changed_role_or_a_removal_takes_effect_at_once(visitor, ada):
    refused = visitor.get("/who-operates")
    assert (refused.status_code, "<strong>operator</strong> role" in refused.text) == (403, True)

    ensure_member("acme", "ada", Role.OPERATOR)
    assert visitor.get("/who-operates").status_code == 200

    ada.delete()
    assert visitor.get("/who").url == "/accounts/login/?next=/who"

    visitor.post("/accounts/login/", {"login": "ada", "password": PASSWORD})
    removed = visitor.get("/who")
    assert (removed.status_code, "You are not in a workspace" in removed.text) == (403, True)


def test_errors_have_pages_and_only_the_log_has_the_cause(caplog):
    client = Client(raise_request_exception=False)

    assert "There is nothing here" in client.get("/no-such-page").text
    assert "OUTLAST_PUBLIC_URL" in client.get("/who", headers={"Host": "unknown.example"}).text
    failure = client.get("/broken").text
    assert "Something went wrong" in failure
    assert "a detail for the log alone" not in failure
    assert "a detail for the log alone" in caplog.text

"""Webhooks from mail providers, in the shapes that django-anymail reads."""

import base64
import hashlib
import hmac
import json
import re
import socket
from urllib.parse import urlencode

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from console.api.mail_providers import PROVIDERS
from goals.mail.models import Mailbox, RefusedDelivery
from orchestrations import limits
from orchestrations.models import Orchestration
from tests.support.mails import PNG, attached, mail, multipart, part
from tests.support.outside import Answer, Service
from tests.support.programs import free_port

KEY = "the-providers-key"
RAW = mail(*multipart("mixed", part("Grüße"), attached(PNG, "image/png")), subject="=?utf-8?q?R=C3=BCckgabe?=").decode()
JSON, FORM = "application/json", "application/x-www-form-urlencoded"


class Hook:
    def __init__(self, admin, door, kind, key=KEY):
        self.admin, self.form = admin, {"name": f"Help {Mailbox.objects.count() + 1}", "enabled": "on", "key": key}
        self.form["orchestration"] = Orchestration.objects.get(slug=door.id).pk
        self.settings_path = admin.post(f"/settings/mailboxes/new/{kind}", self.form).url
        self.url = re.search(r'id="webhook-url"[^>]*>([^<]+)', admin.get(self.settings_path).content.decode())[1]
        self.credentials, self.path = re.fullmatch(r"http://(?:(.+)@)?localhost(/.*)", self.url).groups("")

    def post(self, body, *content_type, **headers):
        basic = f"Basic {base64.b64encode(self.credentials.encode()).decode()}"
        client = Client(enforce_csrf_checks=True, headers={"Host": "localhost", "Authorization": basic})
        return client.post(self.path, body, *content_type, headers=headers)


@pytest.fixture
def hook(console_as, door):
    return lambda *arguments: Hook(console_as(), door, *arguments)


def mailgun(hook, key=KEY):
    signature = hmac.new(key.encode(), b"1799053200token", hashlib.sha256).hexdigest()
    fields = {"timestamp": "1799053200", "token": "token", "signature": signature, "body-mime": RAW}
    return hook.post(urlencode(fields | {"sender": "anna@example.com", "recipient": "help@acme.example"}), FORM)


def mailersend(hook):
    body = json.dumps(
        {"type": "inbound.message", "created_at": "2027-01-04T09:00:00Z", "data": {"id": "1", "raw": RAW}}
    )
    return hook.post(body, JSON, Signature=hmac.new(KEY.encode(), body.encode(), hashlib.sha256).hexdigest())


def mandrill(hook):
    events = json.dumps([{"event": "inbound", "ts": 1799053200, "msg": {"raw_msg": RAW}}])
    signature = hmac.digest(KEY.encode(), f"{hook.url}mandrill_events{events}".encode(), "sha1")
    return hook.post({"mandrill_events": events}, **{"X-Mandrill-Signature": base64.b64encode(signature).decode()})


def postmark(hook):
    file = {"Name": "a.png", "ContentType": "image/png", "Content": base64.b64encode(PNG).decode()}
    fields = {"FromFull": {"Email": "anna@example.com", "Name": "Änna"}, "Subject": "Rückgabe", "TextBody": "Grüße"}
    return hook.post(fields | {"Attachments": [file], "Headers": [{"Name": "Message-ID", "Value": "<a@b>"}]}, JSON)


def mailjet(hook):
    headers = {"From": "anna@example.com", "Subject": "Rückgabe"}
    parts = [{"Headers": {"Content-Type": ["image/png"]}, "ContentRef": "Attachment1"}]
    files = {"Parts": parts, "Attachment1": base64.b64encode(PNG).decode()}
    return hook.post({"Headers": headers, "Text-part": "Grüße", **files}, JSON)


def sendgrid(hook):
    fields = {"headers": "From: anna@example.com\nSubject: =?utf-8?q?R=C3=BCckgabe?=\n", "text": "Grüße"}
    files = {"attachment-info": '{"attachment1": {}}', "attachment1": SimpleUploadedFile("a.png", PNG, "image/png")}
    return hook.post(fields | files | {"charsets": '{"text": "utf-8"}'})


def sparkpost(hook):
    content = {"email_rfc822": RAW, "email_rfc822_is_base64": False}
    return hook.post(json.dumps([{"msys": {"relay_message": {"protocol": "smtp", "content": content}}}]), JSON)


@pytest.mark.parametrize("send", [mailersend, mailgun, mailjet, mandrill, postmark, sendgrid, sparkpost])
def test_a_providers_delivery_is_stored_once_and_whole(api, door, hook, send):
    ours = hook(send.__name__)
    assert [send(ours).status_code for _ in range(2)] == [200, 200]
    (case,) = door.cases()
    (message,), record = case.messages(), case.record()
    assert (message["author"], record["subject"], message["text"]) == ("anna@example.com", "Rückgabe", "Grüße")
    assert api.client.get(f"/cases/{record['case_id']}/attachments/{message['attachments'][0]['id']}").content == PNG


def test_postal_is_let_in_by_its_signature_alone(door, hook):
    private = rsa.generate_private_key(65_537, 1_024)
    public = private.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    postal = hook("postal", base64.b64encode(public).decode())
    body = json.dumps({"id": 1, "message": RAW, "base64": False})
    signed = {
        "X-Postal-Signature": base64.b64encode(private.sign(body.encode(), padding.PKCS1v15(), hashes.SHA1())).decode()
    }
    assert (postal.post(body + " ", JSON, **signed).status_code, Mailbox.objects.get().error) == (401, "")
    assert (postal.post(body, JSON, **signed).status_code, door.texts()) == (200, [["Grüße"]])


@pytest.mark.parametrize("kind", PROVIDERS)
def test_no_provider_is_let_in_without_its_own_password(door, hook, kind):
    ours = hook(kind)
    for ours.credentials in ("", "outlast:", hook("postmark").credentials):
        assert postmark(ours).status_code == 401
    assert (door.cases(), Mailbox.objects.exclude(error="").count()) == ([], 0)


def test_a_dmarc_result_counts_only_where_the_provider_is_said_to_write_it(door, hook):
    ours, claim = (
        hook("postmark"),
        {"Name": "Authentication-Results", "Value": "mx; dmarc=pass header.from=example.com"},
    )
    for text in ("Before", "After"):
        ours.post({"FromFull": {"Email": "anna@example.com"}, "TextBody": text, "Headers": [claim]}, JSON)
        ours.admin.post(ours.settings_path, ours.form | {"checks_dmarc": "on"})
    assert [case.messages()[0]["passed_dmarc"] for case in door.cases()] == [False, True]


def test_a_new_password_ends_the_old_one(hook):
    ours = hook("postmark")
    ours.admin.post(ours.settings_path, ours.form | {"renew": "on"})
    assert postmark(ours).status_code == 401


def test_a_missing_or_wrong_key_is_shown_until_a_delivery_works(door, hook):
    ours = hook("mailgun", "")
    assert (mailgun(ours).status_code, Mailbox.objects.get().error) == (
        503,
        "Enter the webhook signing key from Mailgun.",
    )
    ours.admin.post(ours.settings_path, ours.form | {"key": KEY})
    assert (mailgun(ours, "another").status_code, door.cases()) == (401, [])
    assert "wrong signature" in Mailbox.objects.get().error
    assert (mailgun(ours).status_code, Mailbox.objects.get().failing_since_ms) == (200, None)


def test_a_mailbox_that_is_off_leaves_the_mail_with_the_provider(door, hook):
    ours = hook("postmark")
    ours.admin.post(ours.settings_path, ours.form | {"enabled": ""})
    assert (postmark(ours).status_code, door.cases()) == (503, [])


def test_a_delivery_that_cannot_be_read_is_kept(door, hook):
    ours = hook("postmark")
    assert [ours.post(body, JSON).status_code for body in ("{one", "{two")] == [200, 200]
    assert door.texts() == [["[This mail could not be read: the provider's delivery is malformed.]"]] * 2


@pytest.mark.parametrize("kind", PROVIDERS)
def test_an_oversized_delivery_is_asked_for_again_and_shown(door, hook, kind, monkeypatch):
    ours = hook(kind)
    monkeypatch.setattr(limits, "PROVIDER_MAIL_BYTES", 100)
    assert [ours.post("x" * 101, JSON).status_code for _ in range(2)] == [503, 503]
    page = ours.admin.get(ours.settings_path).text
    assert ("A delivery was larger than" in page, "2 tries" in page, door.cases()) == (True, True, [])


def test_a_refusal_needs_attention_until_it_is_taken_or_cleared(hook, monkeypatch):
    ours = hook("postmark")
    with monkeypatch.context() as smaller:
        smaller.setattr(limits, "PROVIDER_MAIL_BYTES", 100)
        ours.post("x" * 101, JSON)
    assert postmark(ours).status_code == 200
    assert "Some mail has not come in from Help" in ours.admin.get("/attention").text
    ours.admin.post(f"{ours.settings_path}/clear")  # from a page that was drawn before the refusal
    seen = re.findall(r'name="seen" value="([^"]+)"', ours.admin.get(ours.settings_path).text)
    assert len(seen) == 1
    ours.admin.post(f"{ours.settings_path}/clear", {"seen": seen})
    assert "from Help" not in ours.admin.get("/attention").text


def test_the_server_takes_a_large_delivery_and_lets_the_mailbox_refuse_a_larger(server):
    client, body = server.client(), b" " * 2_000_000
    paths = ["/api/mailboxes/unknown/mime", "/api/goals"]
    assert [client.post(path, content=body).status_code for path in paths] == [404, 413]
    assert client.post(paths[0], content=b" " * (limits.PROVIDER_MAIL_BYTES + 1)).status_code == 404


class Store:
    """The API and the storage of each provider whose deliveries hold only a notice."""

    def __init__(self):
        self.answer, self.asked = Answer(200, RAW.encode()), []
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.service = Service(self.take, port=self.port)

    def take(self, request):
        self.asked.append(request)
        if "receiving/" in request.path or "inboxes/" in request.path:
            links = {"raw": {"download_url": f"{self.url}moved"}, "raw_message_url": f"{self.url}moved"}
            return Answer(200, json.dumps(links).encode())
        return Answer(302, b"", {"Location": "/file"}) if request.path == "/moved" else self.answer


@pytest.fixture
def store(settings, monkeypatch):
    started = Store()
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]
    settings.ANYMAIL = {f"{name}_API_URL": started.url for name in ("RESEND", "BREVO", "MAILTRAP")}
    monkeypatch.setenv("AWS_ENDPOINT_URL", started.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    yield started
    started.service.stop()


def amazon_ses(hook):
    action = {"type": "S3", "bucketName": "mail", "objectKey": "1"}
    notice = json.dumps({"notificationType": "Received", "receipt": {"action": action}})
    sns = {"X-Amz-Sns-Message-Type": "Notification", "X-Amz-Sns-Message-Id": "1"}
    return hook.post({"Type": "Notification", "MessageId": "1", "Message": notice}, JSON, **sns)


def brevo(hook):
    item = {"Headers": {"From": "anna@example.com"}, "RawTextBody": "Grüße", "RawHtmlBody": None}
    files = [{"Name": "a.bin", "ContentType": "application/octet-stream", "DownloadToken": "1"}]
    return hook.post({"items": [item | {"Attachments": files}]}, JSON)


def mailtrap(hook):
    return hook.post({"events": [{"event": "inbound.message_received", "inbox_id": 7, "message_id": "1"}]}, JSON)


def resend(hook):
    return hook.post({"type": "email.received", "data": {"email_id": "1"}}, JSON)


@pytest.mark.parametrize("send", [amazon_ses, brevo, mailtrap, resend])
def test_a_mail_that_cannot_be_fetched_is_asked_for_again_and_then_stored_once(door, hook, store, settings, send):
    ours, whole = hook(send.__name__, "id:secret"), store.answer
    cut_off = Answer(200, RAW.encode()[:200], {"Content-Length": str(len(RAW)), "Connection": "close"})
    for store.answer in (cut_off, Answer(500), Answer(404), Answer(200, b"x" * (limits.PROVIDER_MAIL_BYTES + 1))):
        assert (send(ours).status_code, door.cases()) == (503, [])
    store.answer, settings.ALLOWED_PRIVATE_HOSTS, store.asked = whole, [], []
    assert (send(ours).status_code, store.asked) == (503, [])
    assert "private or reserved" in ours.admin.get(ours.settings_path).text

    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]

    assert [send(ours).status_code for _ in range(2)] == [200, 200]
    assert (door.texts(), RefusedDelivery.objects.count()) == ([["Grüße"]], 0)


def test_a_provider_that_never_hands_over_the_mail_is_asked_to_try_again(door, hook, store, settings, monkeypatch):
    monkeypatch.setattr("goals.mail.fetching.TIMEOUT_MS", 50)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.ANYMAIL = {"RESEND_API_URL": f"http://127.0.0.1:{silent.getsockname()[1]}/"}
        assert resend(hook("resend")).status_code == 503
    assert ("Fetching a mail failed" in Mailbox.objects.get().error, door.cases()) == (True, [])


def test_amazon_is_never_asked_with_the_servers_own_credentials(hook, store):
    assert (amazon_ses(hook("amazon_ses", ":")).status_code, store.asked) == (503, [])

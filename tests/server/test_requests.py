import socket

import pytest

from orchestrations.limits import BODY_BYTES, MIB, UPLOAD_BYTES

JSON = "application/json"
MAIL = "message/rfc822"
FORM = "multipart/form-data; boundary=x"


def in_chunks(size_bytes):
    for start in range(0, size_bytes, 65_536):
        yield b"x" * min(65_536, size_bytes - start)


@pytest.mark.parametrize("body", [in_chunks, bytes], ids=["chunked", "with a length"])
@pytest.mark.parametrize(
    ("path", "content_type", "size_bytes", "refused_at"),
    [
        ("/api/goals", JSON, BODY_BYTES, None),
        ("/api/goals", JSON, BODY_BYTES + 1, "1 MiB"),
        ("/api/goals", JSON, 30 * MIB, "1 MiB"),
        ("/api/goals", FORM, BODY_BYTES + 1, "1 MiB"),
        ("/api/cases/events", JSON, BODY_BYTES + 1, "1 MiB"),
        ("/api/cases/events", FORM, UPLOAD_BYTES + 1000, None),
        ("/api/cases/mail", MAIL, UPLOAD_BYTES, None),
        ("/api/cases/mail", MAIL, UPLOAD_BYTES + 2 * MIB, "25 MiB"),
        ("/cases/case-1/reply", MAIL, 2 * MIB, None),
    ],
)
def test_a_body_is_taken_whole_or_refused_with_its_limit(probe, body, path, content_type, size_bytes, refused_at):
    response = probe.client().post(path, content=body(size_bytes), headers={"Content-Type": content_type})

    if refused_at:
        assert (response.status_code, response.json()["error"]) == (413, "request_too_large")
        assert refused_at in response.json()["detail"]
    else:
        assert response.json()["size"] == size_bytes


def test_a_declared_size_is_refused_before_the_body_is_sent(probe):
    with socket.create_connection(("127.0.0.1", probe.port), timeout=30) as connection:
        connection.sendall(b"POST /api/goals HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_paths_and_queries_keep_their_text(probe):
    seen = probe.client().get("/api/caf%C3%A9 日本/100%25/a%3Fb", params={"key": "Ünï & co=1"}).json()

    assert (seen["path"], seen["query"]) == ("/api/café 日本/100%/a?b", {"key": "Ünï & co=1"})


@pytest.mark.parametrize("content_type", ["text/plain; charset=nonsense", "text/plain; a*=nonsense''%41", ";;;"])
def test_a_garbled_content_type_is_no_server_error(probe, content_type):
    assert probe.client().post("/api/goals", headers={"Content-Type": content_type}).status_code < 500


def test_only_pages_pass_through_the_page_middleware(probe):
    api, page = probe.client().get("/api/goals"), probe.client().get("/goals")

    assert (api.json()["has_session"], page.json()["has_session"]) == (False, True)
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert api.headers["X-Content-Type-Options"] == "nosniff"


def test_files_are_served_with_no_build_step(probe):
    client = probe.client()
    script = client.get("/static/django_htmx/django-htmx.js")
    again = client.get("/static/django_htmx/django-htmx.js", headers={"If-None-Match": script.headers["ETag"]})

    assert "htmx" in script.text
    assert again.status_code == 304
    assert len(client.get("/api/download").content) == 3_000_000

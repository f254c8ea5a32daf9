import zipfile
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from goals.articles import markdown
from tests.support.driving import ok
from tests.support.people import audit_log

REFUNDS = "# Refunds\n\nWe refund any order that you send back to us whole, in its box, within 30 days."
PAGE = """<html><head><meta charset="windows-1252"><title>Café | Acme</title><style>p {}</style></head>
<body><nav>Home</nav><main><h1>Café</h1><p>Open <b>daily</b>.<script>x()</script></p>
<ol><li>Come<li>Sit</ol></main><footer>©</footer></body>"""


@pytest.mark.parametrize(
    ("name", "content", "title", "text"),
    [
        ("a.md", b"\xef\xbb\xbf# The *title*\r\n\r\nText\r\n", "The title", "Text"),
        ("a.md", "---\ntitle: 'No: 09:00'\n---\n## Part\nText", "No: 09:00", "Part\n\nText"),
        ("a.md", "---\n\nBetween rules\n\n---\n", "A", "Between rules"),
        ("late-parcels.MD", "Text".encode("utf-16"), "Late parcels", "Text"),
        ("a.html", PAGE.encode("cp1252"), "Café", "Open daily.\n\n1. Come\n2. Sit"),
        ("a.htm", "<title>Sums</title><p>2 * 3 &lt;b&gt; a_b_ [c](d)", "Sums", "2 * 3 <b> a_b_ [c](d)"),
        ("a.txt", "Paths\n\nUse \\\\host\\_a_ or *.md*\n\t&amp; `b`", "Paths", "Use \\\\host\\_a_ or *.md*\n&amp; `b`"),
        ("hours.txt", "We open at nine.\n\nWe close at five.", "Hours", "We open at nine.\n\nWe close at five."),
    ],
)
def test_a_file_becomes_its_title_and_text(send, stored, name, content, title, text):
    send({name: content})

    assert [(it["title"], markdown.text_of(it["body"])) for it in stored()] == [(title, text)]


def test_importing_again_updates_even_from_a_renamed_folder(send, stored):
    send({"help/refunds.md": REFUNDS})
    (first,) = stored()

    assert send({"help/refunds.md": REFUNDS})["unchanged"] == ["help/refunds.md"]
    assert send({"help/refunds.md": REFUNDS.replace("30", "60")})["updated"] == ["help/refunds.md"]
    assert send({"help-2/refunds.md": REFUNDS.replace("30", "90")})["updated"] == ["help-2/refunds.md"]
    assert send({"trade/refunds.md": "# Refunds\n\nTraders get none."})["added"] == ["trade/refunds.md"]

    kept, _ = stored()
    assert (kept["article_id"], kept["body"][-8:]) == (first["article_id"], "90 days.")
    assert audit_log()[0].endswith("Imported articles: 1 added")


def test_an_edit_outlives_an_import_unless_it_is_to_be_overwritten(api, send, stored):
    send({"refunds.md": REFUNDS})
    ok(api.client.patch(f"/articles/{stored()[0]['article_id']}", json={"expected_revision": 1, "body": "Edited"}))

    assert send({"refunds.md": REFUNDS})["unchanged"] == ["refunds.md"]
    assert "has edited" in send({"refunds.md": "# Refunds\nNew"})["skipped"][0]["reason"]
    assert stored()[0]["body"] == "Edited"
    send({"refunds.md": "# Refunds\nNew"}, overwrite=True)
    assert stored()[0]["body"] == "New"


def test_each_bad_file_is_named_with_its_reason_and_the_rest_go_in(send):
    bad = {
        "logo.png": (b"\x89PNG", "not Markdown"),
        "empty.md": ("\n", "no text"),
        "latin.txt": ("Café".encode("latin-1"), "UTF-8"),
        "binary.md": (b"a\0b", "not text"),
        "huge.md": (b" " * 3_000_000, "2 MiB"),
        "long.md": ("x" * 200_001, "200,000"),
        "deep.html": ("<div>" * 2_000 + "x", "too deeply"),
        "draft.md": ("---\ndraft: true\n---\nText", "a draft"),
        "yaml.md": ("---\ntitle: [\n---\nText", "not YAML"),
    }
    hidden = {"__MACOSX/._good.md": "x", ".git/notes.md": "x"}

    report = send({"good.md": REFUNDS} | hidden | {path: content for path, (content, _) in bad.items()})

    reasons = {it["path"]: it["reason"] for it in report["skipped"]}
    assert (report["added"], reasons.keys()) == (["good.md"], bad.keys())
    assert [reasons[path] for path, (_, words) in bad.items() if words not in reasons[path]] == []


def test_a_zip_is_never_unpacked_past_its_limits(api, send, zipped, stored):
    bomb = zipped({f"{number}.md": b"a" * 2_000_000 for number in range(30)})
    misnamed = zipped({"cafe.md": "Text"}).replace(b"cafe", "café".encode("cp437"))
    refused = {bomb: "50 MiB", bomb[:-30]: "not a zip", zipped({}): "no files", misnamed: "not UTF-8"}
    for content, words in refused.items():
        answer = api.client.post("/articles/import", files={"files": ("help.zip", content)})
        assert (answer.status_code, words in answer.json()["detail"]) == (400, True)

    lying = zipped({"a.md": b"a" * 3_000_000}).replace((3_000_000).to_bytes(4, "little"), (9).to_bytes(4, "little"))
    assert "damaged" in send(lying)["skipped"][0]["reason"]
    assert "Deflate" in send(zipped({"a.md": "Text"}, zipfile.ZIP_BZIP2))["skipped"][0]["reason"]
    assert stored() == []


def test_the_command_imports_a_folder_as_its_zip_would(send, stored, tmp_path):
    folder, out, err = tmp_path / "help", StringIO(), StringIO()
    (folder / "billing").mkdir(parents=True)
    (folder / "billing/refunds.md").write_text(REFUNDS)
    (tmp_path / "private.md").write_text("Not for customers")
    (folder / "link.md").symlink_to(tmp_path / "private.md")

    call_command("import_articles", "--workspace", "acme", folder, stdout=out, stderr=err)

    assert out.getvalue() == "Articles: 1 added, 1 skipped.\n"
    assert err.getvalue() == "Skipped 'help/link.md'. It is a link to a file outside the folder.\n"
    assert send({"help\\billing\\refunds.md": REFUNDS})["unchanged"] == [stored()[0]["source"]]
    with pytest.raises(CommandError, match="No such file"):
        call_command("import_articles", "--workspace", "acme", tmp_path / "nowhere")

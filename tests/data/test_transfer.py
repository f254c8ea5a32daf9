import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import TOTP
from django.apps import apps
from django.core.management import CommandError
from django.db import connection

from console.transfer import exporting, tables
from goals import tasks
from goals.models import Case, Due, Goal
from goals.retention import removal
from goals.store import verify
from goals.workers import merges
from orchestrations.tenancy import access, vault
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Connection, KeyFingerprint, Membership, User, Workspace
from tests import histories
from tests.histories import states
from tests.support import definitions as d
from tests.support.driving import Api
from tests.support.server import SECRET_KEY


def test_every_table_is_exported_or_deliberately_left_out():
    labels = [tables.label_of(model) for model in apps.get_models(include_auto_created=True)]

    assert sorted([*tables.BY_LABEL, *tables.LEFT_OUT]) == sorted(labels)
    for place, table in enumerate(tables.EXPORTED):
        assert set(table.references.values()) <= {earlier.label for earlier in tables.EXPORTED[:place]}
        assert {name for name in table.columns if name.endswith("_pk")} <= table.references.keys()


def seen(api):
    """All that callers can read of goals and cases, as replays, which do not depend on the time of asking."""
    found = {"cases": api.get("/cases")["cases"], "search": api.get("/cases", q="parcel")["cases"]}
    for case in found["cases"]:
        found[case["case_id"]] = messages = api.get(f"/cases/{case['case_id']}/messages")["messages"]
        for file in (file["id"] for message in messages for file in message["attachments"]):
            found[file] = api.client.get(f"/cases/{case['case_id']}/attachments/{file}").content
    for goal in api.get("/goals")["goals"]:
        path = f"/goals/{goal['goal_id']}/projection"
        live = api.get(path, limit=1)
        cursors = ((live["retained_from_cursor"] + live["cursor"]) // 2, live["cursor"])
        found[path] = [api.get(path, cursor=cursor, limit=20) for cursor in cursors]
    return list(found.items())


def test_a_workspace_moves_from_sqlite_to_postgresql_and_reads_the_same(
    api, api_as, pass_time, outlast, settings, make_server, tmp_path
):
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]
    states.fill(api, pass_time)
    api_as("admin", "other", "stranger").start(d.two_nodes(), "A stranger's business")
    file, key_file = tmp_path / "acme.jsonl", tmp_path / "key"
    key_file.write_text(f"{settings.SECRET_KEY}\n")
    outlast("export", "--workspace", "acme", file)
    exported = file.read_bytes()
    assert [
        word for word in (b"shop's-secret", b"stranger", User.objects.first().password.encode()) if word in exported
    ] == []
    assert file.stat().st_mode & 0o777 == 0o600
    server = make_server("postgres", options=["--web-only"])
    server.token(workspace="first", user="first")  # so that no row gets the key that it had

    assert "Imported the workspace `acme`" in server.manage("import", file, "--secret-key-file", key_file)

    moved = Api(server.start().client(base_url=f"{server.url}/api", headers=api.client.headers))
    assert seen(moved) == seen(api)
    assert moved.case("desk", "answered").say("See the picture", event_id="new")["case"]["last_seq"] == 3
    assert file.read_bytes() == exported
    server.manage("export", "--workspace", "acme", tmp_path / "again.jsonl")
    again = [json.loads(line) for line in (tmp_path / "again.jsonl").read_bytes().splitlines()]
    first = json.loads(exported.splitlines()[0])
    assert [label for label, count in first["counts"].items() if again[0]["counts"][label] < count] == []
    settings.SECRET_KEY = SECRET_KEY
    (shop,) = (line["row"] for line in again if line.get("table") == "tenancy.connection")
    assert vault.unseal(shop["sealed_secret"]) == "the-shop's-secret"


@pytest.mark.django_db(transaction=True)
def test_an_export_is_of_one_moment_and_stops_no_writer(api, tmp_path, monkeypatch):
    case = api.case(d.desk())
    case.say("Before")

    def write():
        case.say("During")
        connection.close()

    monkeypatch.setattr(exporting, "ROWS_PER_READ", 3)
    with ThreadPoolExecutor(1) as other:
        exporting.export("acme", tmp_path / "acme.jsonl", lambda _: other.submit(write).result())

    assert len(case.messages()) > 2
    assert b"Before" in (tmp_path / "acme.jsonl").read_bytes()
    assert b"During" not in (tmp_path / "acme.jsonl").read_bytes()


@pytest.fixture
def small(api, outlast, tmp_path):
    """The lines of an export whose workspace is gone."""
    name = api.publish(d.two_nodes(), "pair")
    for objective in ("first", "second"):
        api.start(name, objective, metadata={objective: "x" * 1_000})
    api.case(api.publish(d.desk(), "desk"), "ticket").say("Help")
    api.do("/connections", name="shop", kind="http", url=states.NEVER_CALLED, secret="well hidden")
    user = User.objects.get()
    user.set_password("a long password")
    user.save()
    TOTP.activate(user, "JBSWY3DPEHPK3PXP")
    outlast("export", "--workspace", "acme", tmp_path / "small.jsonl")
    workspace = Workspace.objects.get()
    removal.remove_cases(workspace.pk, list(Case.objects.values_list("pk", flat=True)))
    removal.remove_goals(workspace.pk, list(Goal.objects.values_list("pk", flat=True)))
    workspace.delete()
    user.delete()
    return (tmp_path / "small.jsonl").read_bytes().splitlines(keepends=True)


@pytest.fixture
def load(outlast, tmp_path):
    def write_and_import(content, *options):
        (tmp_path / "given").write_bytes(content if isinstance(content, bytes) else b"".join(content))
        return outlast("import", tmp_path / "given", *options)

    return write_and_import


def test_importing_twice_changes_nothing_and_a_second_copy_is_refused(small, load):
    assert "Goals: 2. Cases: 1." in load(gzip.compress(b"".join(small)))
    assert "Nothing was changed" in load(b"\xef\xbb\xbf" + b"".join(small).replace(b"\n", b"\r\n"))
    assert "Nothing was changed" in load(
        [f"{json.dumps(json.loads(line), sort_keys=True)}\n".encode() for line in small]
    )
    with pytest.raises(CommandError, match="only one copy"):
        load(small, "--workspace", "copy")
    with pytest.raises(CommandError, match="already a workspace `acme`"):
        load([small[0].replace(b'"export_id":"', b'"export_id":"x'), *small[1:]])

    assert (Workspace.objects.count(), Goal.objects.count()) == (1, 3)
    assert User.objects.get().check_password("a long password")


def test_a_file_that_is_cut_short_or_from_a_later_release_imports_nothing(small, load):
    for content, reason in [
        (small[:-1], "cut short"),
        (gzip.compress(b"".join(small))[:-4], "cut short"),
        (small + small, "goes on after its last line"),
        ([small[0].replace(b'export":2', b'export":3'), *small[1:]], "format 3"),
        ([small[0].replace(b'"slug"', b'"colour"'), *small[1:]], "later release"),
    ]:
        with pytest.raises(CommandError, match=reason):
            load(content)
        assert not Workspace.objects.exists()
        assert not User.objects.exists()


@pytest.fixture
def first_key(small, settings, tmp_path):
    """The file of the key that `small` was sealed under. This installation now has another."""
    (tmp_path / "key").write_text(settings.SECRET_KEY)
    KeyFingerprint.objects.all().delete()
    settings.SECRET_KEY = histories.SECRET_KEY
    return tmp_path / "key"


def test_with_the_first_key_every_secret_moves_to_the_new_one(small, load, first_key):
    with pytest.raises(CommandError, match="--secret-key-file"):
        load(small)

    load(small, "--secret-key-file", first_key)

    assert User.objects.get().check_password("a long password")
    assert vault.unseal(Authenticator.objects.get().data["secret"]) == "JBSWY3DPEHPK3PXP"
    assert vault.unseal(Connection.objects.get().sealed_secret) == "well hidden"


def test_without_the_first_key_no_password_outlives_its_second_factor(small, load, first_key):
    with pytest.raises(CommandError, match="Set aside: 1,"):
        load(small, "--without-secrets")

    assert not User.objects.get().has_usable_password()
    assert not Authenticator.objects.exists()
    with pytest.raises(vault.Unreadable):
        vault.unseal(Connection.objects.get().sealed_secret)


@pytest.mark.parametrize(
    ("table", "spoil", "reason", "left"),
    [
        ("goals.event", lambda line: line[:30] + b"\n", "It is not a row", {"second", "ticket"}),
        ("goals.value", lambda line: line.replace(b'"json":"', b'"json":"\\u0000'), "U+0000", {"second", "ticket"}),
        ("goals.value", lambda line: line[:200] + b"\n", "It is not a row", {"second", "ticket"}),
        ("goals.message", lambda line: line.replace(b'"seq":1', b'"seq":"1"'), "`seq`: Expected", {"first", "second"}),
        ("goals.goal", lambda line: line.replace(b'"state":"[2,', b'"state":"[2,['), "be read", {"second", "ticket"}),
        ("goals.event", lambda line: line * 2, "database refused it", {"first", "second", "ticket"}),
        ("orchestrations.version", lambda line: line.replace(b"nodes", b"knots"), "not a definition", {"ticket"}),
    ],
)
def test_a_malformed_row_is_set_aside_with_its_reason_and_no_goal_comes_in_part(
    small, load, tmp_path, table, spoil, reason, left
):
    place = next(place for place, line in enumerate(small) if line.startswith(f'{{"table":"{table}"'.encode()))
    small[place] = spoil(small[place])

    with pytest.raises(CommandError, match="The rest is imported") as raised:
        load(small)

    assert raised.value.returncode == 3
    (shelf,) = tmp_path.glob("given.set-aside-*.jsonl")
    assert reason in json.loads(shelf.read_text().splitlines()[0])["reason"]
    assert {key or title for key, title in Goal.objects.values_list("case__key", "title")} == left
    assert [verify.differences(*goal) for goal in Goal.objects.values_list("workspace", "goal_id")] == [[]] * len(left)


def test_a_stranger_with_a_member_s_name_gets_no_membership(small, load):
    access.ensure_member("elsewhere", "Admin", Role.VIEWER)
    User.objects.update(email="someone@else.example")

    with pytest.raises(CommandError, match="The rest is imported"):
        load(small)

    assert list(Membership.objects.values_list("workspace__slug", flat=True)) == ["elsewhere"]
    assert Goal.objects.count() == 3


def test_people_who_have_left_or_are_at_home_elsewhere_spoil_no_import(api, console_as, outlast, tmp_path):
    name = api.publish(d.desk())
    cue = {"after_ms": "1 h", "text": "Hello"}
    assert console_as(user="left").post(f"/orchestrations/{name}/rehearse/cue?kind=message", cue).status_code == 204
    Membership.objects.filter(user__username="left").delete()
    access.ensure_member("elsewhere", "shop", Role.SERVICE)
    token = access.issue_token(access.ensure_member("acme", "shop", Role.SERVICE))
    outlast("export", "--workspace", "acme", tmp_path / "acme.jsonl")
    Workspace.objects.all().delete()
    User.objects.all().delete()

    outlast("import", tmp_path / "acme.jsonl")

    assert access.caller_for_token(token).actor.name == "shop"
    assert not User.objects.filter(username="left").exists()


def test_a_merge_that_was_under_way_goes_on_after_an_import(api, outlast, tmp_path):
    name = api.publish(d.desk(d.compute("nothing")))
    duplicate, survivor = api.case(name, "a"), api.case(name, "b")
    for case in (duplicate, survivor):
        case.say(case.address["key"], author="anna@example.com")
    assert duplicate.update("merge", into="b").is_success
    workspace, goal_id = Workspace.objects.get(), duplicate.record()["goal_id"]
    merges.carry(workspace.pk, goal_id)
    duplicate.say("Later")
    outlast("export", "--workspace", "acme", tmp_path / "merged.jsonl")
    removal.remove_cases(workspace.pk, list(Case.objects.values_list("pk", flat=True)))
    workspace.delete()

    outlast("import", tmp_path / "merged.jsonl")
    due = Due.objects.get(kind="merge")
    tasks.carry_merge(due.goal_pk, due.number)

    assert [one["text"] for one in survivor.messages()] == ["b", "a", "Later"]
    assert duplicate.record()["unanswered"] == 0

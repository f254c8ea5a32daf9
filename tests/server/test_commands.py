import re
import socket
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.programs import free_port

ADA = ("--workspace", "acme", "--user", "ada")
OTHER_KEY = "another-key-that-is-long-enough-to-be-accepted"


def refusal(result):
    assert result.returncode != 0
    assert result.stdout == ""
    assert "Traceback" not in result.stderr
    return result.stderr


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def first_starts_at_once(server):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: server.manage("create_token", *ADA, "--role", "admin"), range(3)))


@pytest.mark.long
def test_first_starts_at_once_share_one_key_and_one_private_database(make_server):
    server = make_server("empty", {"OUTLAST_SECRET_KEY": None})

    tokens = first_starts_at_once(server)

    assert len({token for token in tokens if re.fullmatch(r"outlast_[\w-]{43}", token)}) == 3
    assert mode(server.data_dir) == 0o700
    assert mode(server.data_dir / "secret_key") == mode(server.data_dir / "outlast.sqlite3") == 0o600
    assert not (server.data_dir / "backups").exists()


@pytest.mark.long
def test_first_starts_at_once_migrate_postgresql_once(make_server, postgres):
    server = make_server("empty", {"DATABASE_URL": postgres.url(postgres.new_database())})

    assert len(set(first_starts_at_once(server))) == 3


def test_another_secret_key_is_refused_with_the_reason(make_server):
    server = make_server()
    server.token()

    message = refusal(server.run("serve", "--port", "0", OUTLAST_SECRET_KEY=OTHER_KEY))

    assert "not the one that this database was set up with" in message


def test_a_worker_with_another_secret_key_does_not_start(make_server):
    server = make_server("postgres")
    server.token()
    server.env["OUTLAST_SECRET_KEY"] = OTHER_KEY

    assert server.celery("worker").wait(timeout=60) != 0
    assert "not the one that this database was set up with" in server.log()


def test_sqlite_is_copied_before_it_is_upgraded(make_server):
    server = make_server()
    server.manage("migrate", "sessions", "zero", "--skip-checks")

    server.token()

    def tables(path):
        with closing(sqlite3.connect(path)) as database:
            return {name for (name,) in database.execute("SELECT name FROM sqlite_master")} & {
                "django_session",
                "tenancy_user",
            }

    (backup,) = (server.data_dir / "backups").glob("*.sqlite3")
    assert tables(backup) == {"tenancy_user"}
    assert tables(server.data_dir / "outlast.sqlite3") == {"tenancy_user", "django_session"}
    assert mode(backup) == 0o600


def test_a_busy_port_is_named(make_server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"Port {port} is in use" in refusal(make_server("empty").run("serve", "--port", str(port)))


def test_a_database_that_does_not_answer_is_named(make_server):
    server = make_server("empty", {"DATABASE_URL": f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/support"})

    message = refusal(server.run("login_link", *ADA))

    assert "Cannot use the database support" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OUTLAST_PUBLIC_URL", "outlast.example.com"),
        ("OUTLAST_PUBLIC_URL", "https://example.com/outlast"),
        ("OUTLAST_PUBLIC_URL", "https://example.com:port"),
        ("OUTLAST_SECRET_KEY", "short"),
        ("OUTLAST_WEB_THREADS", "0"),
        ("OUTLAST_DATA_DIR", __file__),
        ("DATABASE_URL", "mysql://localhost/outlast"),
        ("DATABASE_URL", "postgresql://localhost:port/outlast"),
        ("REDIS_URL", "localhost"),
    ],
)
def test_a_bad_setting_is_named(make_server, name, value):
    assert name in refusal(make_server("empty", {name: value}).run("login_link", *ADA))


def test_a_login_link_is_not_made_for_a_stranger(make_server):
    assert "ada is not a member of acme" in refusal(make_server().run("login_link", *ADA))


def test_the_demo_prints_a_link_and_a_token_that_work(make_server):
    server = make_server(options=["--demo"]).start()

    (link,) = re.findall(r"http://\S+/accounts/link/\S+", server.log())
    (token,) = re.findall(rf"curl -H 'Authorization: Bearer (\S+)' {server.url}/api/goals", server.log())
    assert server.client().get(link).status_code == 200
    check = f"from orchestrations.tenancy.access import *; print(caller_for_token({token!r}).actor.role)"
    assert server.manage("shell", "--no-imports", "--command", check) == "admin"


def test_behind_a_tls_proxy_the_public_address_can_sign_in(make_server):
    server = make_server(env={"OUTLAST_PUBLIC_URL": "https://Outlast.example.com/"}).start()
    client = server.client(headers={"Host": "outlast.example.com", "Origin": "https://outlast.example.com"})
    path = server.login_path()

    token = re.search(r"outlast_csrf=(\w+)", client.get(path).headers["Set-Cookie"])[1]
    response = client.post(path, data={"csrfmiddlewaretoken": token}, headers={"Cookie": f"outlast_csrf={token}"})

    assert re.search(r"outlast_session=[^\n]*HttpOnly[^\n]*Secure", "\n".join(response.headers.get_list("Set-Cookie")))
    assert client.get("/accounts/login/", headers={"Host": "other.example.com"}).status_code == 400


def test_one_users_processes_on_one_postgresql_database_agree_on_a_key(make_server, tmp_path):
    server = make_server("postgres", env={"OUTLAST_SECRET_KEY": None, "XDG_STATE_HOME": str(tmp_path / "state")})
    for folder in ("here", "there"):
        server.run("verify", OUTLAST_DATA_DIR=str(tmp_path / folder))

    assert (tmp_path / "here/secret_key").read_text() == (tmp_path / "there/secret_key").read_text()
    assert [kept.readlink() for kept in (tmp_path / "state/outlast").iterdir()] == [tmp_path / "here"]


def test_asking_for_a_token_or_a_link_demotes_nobody_and_a_token_promotes_nobody(make_server):
    server = make_server()
    server.token("operator", user="ada")

    for command, role in [("create_token", "viewer"), ("create_token", "admin"), ("login_link", "viewer")]:
        assert "ada has the role operator in acme" in refusal(server.run(command, *ADA, "--role", role))
    assert server.manage("create_token", *ADA).startswith("outlast_")
    assert "from operator to admin" in server.run("login_link", *ADA, "--role", "admin").stderr


def test_the_operator_sets_a_sign_in_rule_unless_nobody_could_meet_it(make_server):
    server = make_server()
    server.token()

    assert (
        server.manage("require_sign_in", "--workspace", "acme", "two-factor") == "Two-factor is now required in acme."
    )
    assert "OUTLAST_OIDC_ISSUER" in refusal(server.run("require_sign_in", "--workspace", "acme", "single-sign-on"))

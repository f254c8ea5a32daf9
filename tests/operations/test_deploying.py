import re
import tomllib

from tests.support.server import PROJECT_DIR, Server

PUBLIC = {"OUTLAST_PUBLIC_URL": "https://outlast.example.com", "OUTLAST_SECRET_KEY": None}


def test_djangos_deployment_check_is_clean_behind_a_tls_proxy(tmp_path):
    printed = Server(tmp_path, PUBLIC).manage("check", "--deploy", "--fail-level", "WARNING")

    assert printed.startswith("System check identified no issues")


def test_browsers_that_came_through_the_proxy_are_told_to_stay_on_tls(make_server):
    client = make_server(env=PUBLIC).start().client()
    proxied = {"Host": "outlast.example.com", "X-Forwarded-Proto": "https"}

    assert client.get("/accounts/login/", headers=proxied).headers["Strict-Transport-Security"] == "max-age=31536000"
    assert client.get("/healthz").status_code == 200


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    lines = re.findall(r"^COPY (?!--)(.+) \S+$", (PROJECT_DIR / "deploy/Dockerfile").read_text(), re.MULTILINE)
    allowed = re.findall(r"^!(.+)", (PROJECT_DIR / "deploy/Dockerfile.dockerignore").read_text(), re.MULTILINE)
    project = tomllib.loads((PROJECT_DIR / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    readme = [project["project"]["readme"]] if "readme" in project["project"] else []

    wanted = {"pyproject.toml", "requirements.lock", *readme, *wheel["packages"], *wheel["force-include"]}
    assert set(" ".join(lines).split()) == set(allowed) == wanted

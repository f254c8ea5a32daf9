"""Outlast as an operator runs it: `manage.py serve`, in a process of its own."""

import os
import re
import signal
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.support.programs import free_port
from tests.support.waiting import wait_until
from tests.support.warm import WarmParent

PROJECT_DIR = Path(__file__).resolve().parents[2]
SECRET_KEY = "the-key-of-every-server-that-a-test-starts"
# httpx would load every certificate authority for each client, though these speak plain HTTP.
_CLIENT_OPTIONS = {"timeout": 60, "trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


def _environment(data_dir, env=None):
    merged = {
        **os.environ,
        "DJANGO_SETTINGS_MODULE": None,
        "PYTHONDONTWRITEBYTECODE": None,  # or every process would compile the project again
        "OUTLAST_DATA_DIR": str(data_dir),
        "OUTLAST_SECRET_KEY": SECRET_KEY,
        **(env or {}),
    }
    return {name: value for name, value in merged.items() if value is not None}


_warm_parent = WarmParent(PROJECT_DIR, _environment(""))


class Server:
    """`env` adds to the server's environment, where None removes a variable. `options` go to `serve`.

    Its commands are forks of a warm parent. So are `serve` and Celery if `warm`, which a benchmark must not ask for.
    """

    def __init__(self, folder, env=None, options=(), *, warm=False):
        self.data_dir = folder / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.options = options
        self.process = None
        self._log_path = folder / "server.log"
        self._log_path.touch()
        self._is_warm = warm
        self._tokens, self._clients, self._companions = {}, [], []
        self.env = _environment(self.data_dir, env)

    def start(self):
        starts = self.log().count("Outlast is running")
        self.process = self._spawn("manage.py", "serve", "--port", str(self.port), *self.options)

        def ready():
            assert self.process.poll() is None, self.log()
            return self.log().count("Outlast is running") > starts

        wait_until(ready, timeout_s=90)
        return self

    def stop(self, signal_number=signal.SIGINT):
        """As Ctrl-C does. Returns the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(timeout=30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        return self.start()

    def celery(self, *arguments, cold=False):
        """Starts a separate worker or beat on the same database and broker. It shares the server's log."""
        self._companions.append(self._spawn("-m", "celery", "-A", "console", *arguments, cold=cold))
        return self._companions[-1]

    def close(self):
        for client in self._clients:
            client.close()
        for process in filter(None, [self.process, *self._companions]):
            process.kill()
            process.wait()

    def log(self):
        return self._log_path.read_text(errors="replace")

    def logged_errors(self):
        return re.findall(r"^(?:\S+ \S+ (?:ERROR|CRITICAL) |Traceback).*", self.log(), re.MULTILINE)

    def run(self, *arguments, **env):
        """Runs a management command, which may fail."""
        return self.python("manage.py", *arguments, **env)

    def python(self, *arguments, **env):
        """Runs `manage.py` or `-m MODULE` to its end, in the server's environment."""
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            process = _warm_parent.fork(arguments, self.env | env, stdout, stderr)
            try:
                process.wait(timeout=300)
            finally:
                process.kill()
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(process.args, process.returncode, stdout.read(), stderr.read())

    def manage(self, *arguments):
        """Runs a management command that must succeed, and returns what it printed."""
        result = self.run(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def token(self, role="admin", workspace="acme", user=None):
        """The user is named for the role, unless you say otherwise."""
        member = _member_options(role, workspace, user)
        if member not in self._tokens:
            self._tokens[member] = self._admit("create_token", *member)
        return self._tokens[member]

    def login_path(self, role="admin", workspace="acme", user=None):
        return self._admit("login_link", *_member_options(role, workspace, user))

    def client(self, **options):
        """An anonymous client, which is closed with the server."""
        self._clients.append(httpx.Client(**_CLIENT_OPTIONS | {"base_url": self.url} | options))
        return self._clients[-1]

    def api(self, role="admin", workspace="acme", user=None):
        """A client whose paths start after /api."""
        headers = {"Authorization": f"Bearer {self.token(role, workspace, user)}"}
        return self.client(base_url=f"{self.url}/api", headers=headers)

    def _admit(self, *arguments):
        return self.manage(*arguments)

    def _spawn(self, *arguments, cold=False):
        with self._log_path.open("a") as log:
            if self._is_warm and not cold:
                return _warm_parent.fork(arguments, self.env, log, log)
            return subprocess.Popen(
                [sys.executable, *arguments],
                cwd=PROJECT_DIR,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )


def _member_options(role, workspace, user):
    return ("--workspace", workspace, "--user", user or role, "--role", role)

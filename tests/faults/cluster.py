"""An installation to break: its processes on loopback, and a supervisor that starts again only what was killed."""

import re
import signal
import subprocess
import sys

from tests.support.programs import free_port
from tests.support.server import PROJECT_DIR
from tests.support.waiting import wait_until

START_S = 120
COMMANDS = {
    "serve": ["manage.py", "serve"],
    "web": ["manage.py", "serve", "--web-only"],
    "worker": ["-m", "celery", "-A", "console", "worker"],
    "steps": ["-m", "celery", "-A", "console", "worker", "-Q", "steps"],
    "beat": ["-m", "celery", "-A", "console", "beat"],
}
# Each prints this once it is past its start. Beat's first line comes before it has reached the database.
READY = {"serve": "Outlast is running", "web": "Outlast is running", "beat": "Configuration ->"}
WORKER_READY = "[queues]"

_HOLDING_A_GOAL = """
    SELECT pid FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE application_name = %s AND state = 'idle in transaction' AND backend_xid IS NOT NULL
      AND relation = 'goals_goal'::regclass AND mode = 'RowShareLock'
"""

# How Django and Celery report an outage.
_EXPECTED_ERRORS = (
    "django.request: Service Unavailable",
    "celery.beat: Message Error",
    "celery.beat: beat: Connection error",
    "celery.worker.consumer.consumer",
)


def wrong_clock(hours):
    return {"DJANGO_SETTINGS_MODULE": "tests.faults.wrong_clock", "CLOCK_AHEAD_S": str(hours * 3_600)}


def surprises_in(log):
    errors = re.findall(r"^\S+ \S+ (?:ERROR|CRITICAL) (.*)", log, re.MULTILINE)
    return [error for error in errors if not error.startswith(_EXPECTED_ERRORS)][:5]


class Process:
    def __init__(self, kind, number, env, folder):
        self.kind, self.number, self.name = kind, number, f"{kind}-{number}"
        self.port = free_port() if kind in ("serve", "web") else None
        self.is_frozen = False
        self._env = env | {"PGAPPNAME": self.name, "PYTHONUNBUFFERED": "1"}
        self._log_path = folder / f"{self.name}.log"
        self._log_path.touch()
        self.start()

    def start(self):
        self._logged_before = len(self.log())
        arguments = [sys.executable, *COMMANDS[self.kind], *(["--port", str(self.port)] if self.port else [])]
        with self._log_path.open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(arguments, cwd=PROJECT_DIR, env=self._env, **streams)

    def set_clock(self, hours):
        """Takes effect at its next start."""
        self._env |= wrong_clock(hours)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.is_frozen = True
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_frozen = False

    def log(self):
        return self._log_path.read_text(errors="replace")

    def is_ready(self):
        """Fails if it has ended by itself, since somebody would then have to start it."""
        logged = self.log()[self._logged_before :]
        assert self.process.poll() is None, f"{self.name} has ended by itself:\n{logged[-3000:]}"
        return READY.get(self.kind, WORKER_READY) in logged


class Cluster:
    """`server` only lends its database, environment and commands."""

    def __init__(self, server, kinds=("serve",), numbers=(1,), postgres=None, broker=None, proxies=None):
        self.server, self.postgres, self.broker, self.proxies = server, postgres, broker, proxies
        folder = server.data_dir.parent
        self.processes = [Process(kind, number, server.env, folder) for kind in kinds for number in numbers]
        self.webs = [process for process in self.processes if process.port]

    def await_ready(self):
        wait_until(lambda: all(process.is_ready() for process in self.processes), START_S)

    def close(self):
        for process in self.processes:
            process.kill()

    def flush_redis(self):
        with self.broker.client() as client:
            client.flushall()

    def sessions_holding_a_goal(self, process):
        database = self.server.env["DATABASE_URL"].rpartition("/")[2]
        return self.postgres.execute(_HOLDING_A_GOAL, [process.name], database)

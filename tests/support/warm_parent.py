"""Imports Outlast once, and forks a process for each `manage.py` or `-m` command that `tests.support.warm` asks for.

A fork reads its settings anew from its own environment. If one differs that was used while importing, or if they
are refused, it starts from nothing instead, so a test never runs under another's settings.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from unittest import mock

import django
from django.apps import AppConfig, apps
from django.conf import Settings, settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.template.loader import get_template
from django.test.signals import setting_changed
from django.urls import reverse
from django.utils.log import configure_logging
from template_partials.apps import wrap_loaders

from console import cli

SETTINGS = "console.settings"
REQUEST_BYTES = 1 << 20
IMPORTED = (
    "celery.bin.celery",
    "celery.worker.consumer",
    "console.database.postgresql.base",
    "console.management.commands.serve",
    "kombu.transport.redis",
)
# Nothing but the settings reads these while it is imported.
LATE_VARIABLES = (
    *("OUTLAST_", "DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE", "XDG_STATE_HOME", "TZ", "PGAPPNAME"),
    *("PYTEST_", "PROBE_", "CLOCK_AHEAD_S", "MIGRATION_PIPE", "MAIL_PROVIDER_PLACES", "SSL_CERT_FILE"),
)
# `adopt` applies these again.
LATE_SETTINGS = {
    *("DATABASES", "INSTALLED_APPS", "LOGGING", "REDIS_URL", "ROOT_URLCONF", "TEMPLATES"),
    *("SECURE_HSTS_SECONDS", "WEB_THREADS"),
}


def import_everything():
    gc.disable()
    django.setup()
    for name in IMPORTED:
        importlib.import_module(name)
    importlib.import_module("console.celery").app.loader.import_default_modules()
    reverse("account_login")
    MigrationLoader(None)
    for path in Path("templates").rglob("*.html"):
        get_template(str(path.relative_to("templates")))
    PBKDF2PasswordHasher.iterations = 1_000  # rather than half a second for each password
    gc.freeze()
    gc.enable()


def fork_on_request(requests):
    """Returns only in a fork, with its request. Its id, and later its exit status, go to the request's pipe."""
    pipes = {}

    def report_exits(*_):
        for pid in list(pipes):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                tell(pipes[pid], os.waitstatus_to_exitcode(status))
                os.close(pipes.pop(pid))

    signal.signal(signal.SIGCHLD, report_exits)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, REQUEST_BYTES, 3)
        if not request:
            sys.exit()
        stdout, stderr, pipe = descriptors
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if (pid := os.fork()) == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            for descriptor in (*descriptors, *pipes.values(), requests.detach()):
                os.close(descriptor)
            return json.loads(request)
        pipes[pid] = pipe
        tell(pipe, pid)
        os.close(stdout)
        os.close(stderr)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def tell(pipe, number):
    with suppress(BrokenPipeError):
        os.write(pipe, number.to_bytes(8, signed=True))


def adopt(env, old_settings):
    """Takes on the settings of another environment, and returns whether that was possible."""
    env = {"DJANGO_SETTINGS_MODULE": SETTINGS} | env
    if not all(name.startswith(LATE_VARIABLES) for name, _ in env.items() ^ os.environ.items()):
        return False
    os.environ.clear()
    os.environ.update(env)
    try:
        new_settings = read_settings()
    except ImproperlyConfigured:
        return False
    changed = {name for name, value in new_settings.items() if value != old_settings.get(name)}
    if changed & vars(settings).keys() - LATE_SETTINGS:  # Django keeps there each setting that was read
        return False

    for name in changed:
        setattr(settings, name, new_settings[name])
    if "TEMPLATES" in changed:
        wrap_loaders("django")
    for name in changed & {"ROOT_URLCONF", "TEMPLATES"}:
        setting_changed.send(None, setting=name, value=new_settings[name], enter=True)
    if changed & {"SECURE_HSTS_SECONDS", "WEB_THREADS"}:
        del sys.modules["console.asgi"], sys.modules["console.management.commands.serve"]
    connections.settings = connections.configure_settings(settings.DATABASES)
    del connections["default"]
    configure_logging(settings.LOGGING_CONFIG, settings.LOGGING)
    celery = importlib.import_module("console.celery")
    celery.app.conf.update(celery.make_app().conf.changes)
    for name in settings.INSTALLED_APPS[len(old_settings["INSTALLED_APPS"]) :]:
        install_app(AppConfig.create(name))
    return True


def install_app(config):
    """Adds an app that a test's settings list after the product's own."""
    config.apps, apps.app_configs[config.label] = apps, config
    config.import_models()
    config.ready()


def read_settings():
    sys.modules.pop(SETTINGS, None)
    read = Settings(os.environ["DJANGO_SETTINGS_MODULE"])
    return {name: value for name, value in vars(read).items() if name.isupper()}


def run_module(name):
    """Does what `python -m` does. Celery prepares a process only if Django is not set up, so it is told that once."""
    if name == "celery":
        registry = importlib.import_module("console.celery").apps = mock.Mock()
        type(registry).ready = mock.PropertyMock(side_effect=chain([False], repeat(True)))
    sys.argv = sys.argv[1:]
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def run_and_exit():
    """Ends as Python does, but without freeing each module, which would copy all of the parent's memory."""
    status = 0
    try:
        run_module(sys.argv[1]) if sys.argv[0] == "-m" else cli.main()
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        status = ending.code
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
    import_everything()
    first_settings = read_settings()
    sys.argv, environment = fork_on_request(socket.socket(fileno=int(sys.argv[1])))
    if not adopt(environment, first_settings):
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)
    run_and_exit()

from django.apps import AppConfig


class ProbeConfig(AppConfig):
    name = "tests.server.probe"

    def ready(self):
        from console.celery import app
        from tests.server.probe import tasks

        app.conf.beat_schedule["sweep"] |= {"task": tasks.write.name, "args": ["beat", "tick"]}

from django.apps import AppConfig


class HealthConfig(AppConfig):
    name = "console.health"

    def ready(self) -> None:
        import console.health.watching  # noqa: F401  # which listens to Celery's signals

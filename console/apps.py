from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        # Tasks find their broker through the default app, in whichever process sends them.
        import console.celery
        import console.pages.library.waking  # noqa: F401

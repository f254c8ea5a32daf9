"""The application that `serve` runs. Start it with `serve`, which also prepares the database and ends streams."""

from django.conf import settings

from console.server.front import Front

application = Front(settings.WEB_THREADS)

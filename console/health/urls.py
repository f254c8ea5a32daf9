from django.urls import path

from console.health import views

urlpatterns = [
    path("settings/health", views.page, name="settings_health"),
    path("metrics", views.scrape, name="metrics"),
    path("healthz", views.probe, name="healthz"),
]

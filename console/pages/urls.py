from django.urls import path

from console.pages import views

urlpatterns = [
    path("live/counts", views.counts, name="live_counts"),
    path("settings", views.settings, name="settings"),
]

from django.urls import path

from console.pages.connections import views

urlpatterns = [
    path("settings/connections", views.index, name="settings_connections"),
    path("settings/connections/new/<kind>/form", views.add, name="connection_add"),
    path("settings/connections/<name>/edit", views.edit, name="connection_edit"),
    path("settings/connections/<name>/delete", views.delete, name="connection_delete"),
    path("settings/connections/<name>/test", views.test, name="connection_test"),
]

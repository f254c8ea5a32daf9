from django.urls import path

from console.pages.webhooks import views

urlpatterns = [
    path("settings/webhooks", views.index, name="settings_webhooks"),
    path("settings/webhooks/new", views.create, name="webhook_create"),
    path("settings/webhooks/<trigger_id>", views.detail, name="webhook"),
    path("settings/webhooks/<trigger_id>/edit", views.edit, name="webhook_edit"),
    path("settings/webhooks/<trigger_id>/rotate", views.rotate, name="webhook_rotate"),
    path("settings/webhooks/<trigger_id>/delete", views.delete, name="webhook_delete"),
    path("settings/webhooks/<trigger_id>/deliveries/<delivery_id>", views.delivery, name="webhook_delivery"),
]

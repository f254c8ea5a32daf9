from django.urls import path

from console.pages.attention import bell, views

urlpatterns = [
    path("attention", views.attention, name="attention"),
    path("attention/retry", views.retry, name="retry_items"),
    path("notifications", bell.notifications, name="notifications"),
    path("notifications/read", bell.read_all, name="read_notifications"),
    path("notifications/mail", bell.choose_mail, name="choose_notification_mail"),
    path("notifications/<int:notification_pk>", bell.follow, name="follow_notification"),
]

from django.urls import path

from console.pages.reports import views

urlpatterns = [
    path("reports", views.page, name="reports"),
    path("reports/<slug:table>.csv", views.download, name="reports_csv"),
]

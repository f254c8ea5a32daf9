from django.urls import path

from console.pages.reports import behind, views

urlpatterns = [
    path("reports", views.page, name="reports"),
    path("reports/cases", behind.page, name="behind_figure"),
    path("reports/<slug:table>.csv", views.download, name="reports_csv"),
]

from django.urls import URLPattern, URLResolver, include, path

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("console.api.urls")),
    path("", include("console.accounts.urls")),
    path("", include("console.pages.urls")),
    path("", include("console.pages.connections.urls")),
]

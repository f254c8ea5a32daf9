from django.urls import URLPattern, URLResolver, include, path

from console.examples import customer

handler500 = "console.outages.failed_page"

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("console.pages.mail.urls")),
    path("", include("console.pages.customers.urls")),
    path("", include("console.api.urls")),
    path("demo/customer", customer.write, name="demo_customer"),
    path("", include("console.accounts.urls")),
    path("", include("console.health.urls")),
    path("", include("console.pages.urls")),
]

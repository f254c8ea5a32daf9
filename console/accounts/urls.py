"""Only the allauth views that Outlast uses are routed: there is no way to sign up."""

from allauth.account import views as allauth_views
from django.urls import path

from console.accounts import views
from console.accounts.links import LOGIN_LINK_PREFIX

urlpatterns = [
    path("accounts/login/", allauth_views.login, name="account_login"),
    path("accounts/logout/", allauth_views.logout, name="account_logout"),
    path("accounts/inactive/", allauth_views.account_inactive, name="account_inactive"),
    path(f"{LOGIN_LINK_PREFIX}<str:secret>", views.login_link, name="login_link"),
]

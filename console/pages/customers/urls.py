from django.urls import path

from console.pages.customers import blocked, views

urlpatterns = [
    path("customers", views.index, name="customers"),
    path("customers/new", views.add, name="customer_new"),
    path("customers/blocked-mail", blocked.index, name="blocked_mail"),
    path("customers/blocked-mail/delete", blocked.delete, name="blocked_mail_delete"),
    path("customers/blocked-mail/<str:mail_id>/let-in", blocked.let_in, name="blocked_mail_let_in"),
    path("customers/<str:customer_id>", views.customer, name="customer"),
    path("customers/<str:customer_id>/edit", views.edit, name="customer_edit"),
    path("customers/<str:customer_id>/block", views.block, name="customer_block"),
    path("customers/<str:customer_id>/erase", views.erase, name="customer_erase"),
]

from django.urls import path

from console.pages.saved_replies import many, views

urlpatterns = [
    path("saved-replies", views.index, name="saved_replies"),
    path("saved-replies/new", views.write, name="saved_reply_new"),
    path("saved-replies/send", many.send, name="saved_reply_send"),
    path("saved-replies/<str:reply_id>/edit", views.write, name="saved_reply_edit"),
    path("saved-replies/<str:reply_id>/delete", views.delete, name="saved_reply_delete"),
    path("cases/<str:case_id>/saved-replies", views.find, name="saved_replies_find"),
]

from django.urls import path

from console.pages.goals import acting

urlpatterns = [
    path("goals/<str:goal_id>/action", acting.act, name="goal_action"),
]

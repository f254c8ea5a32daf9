from django.urls import path

from console.pages.goals import acting, views

urlpatterns = [
    path("goals", views.goals, name="goals"),
    path("goals/<str:goal_id>", views.goal, name="goal"),
    path("goals/<str:goal_id>/runs/<int:number>", views.run, name="goal_run"),
    path("goals/<str:goal_id>/action", acting.act, name="goal_action"),
]

from django.urls import path

from console.pages.library import views

# Under /library, so that no word here is an id that an orchestration cannot have.
_ORCHESTRATION, _WORKFLOW = "library/orchestrations/<str:orchestration_id>", "library/workflows/<str:automation_id>"

urlpatterns = [
    path("orchestrations", views.orchestrations, name="orchestrations"),
    path("workflows", views.all_workflows, name="workflows"),
    path("library/import", views.import_file, name="library_import"),
    path("library/orchestrations", views.new_orchestration, name="new_orchestration"),
    path(f"{_ORCHESTRATION}/duplicate", views.duplicate_orchestration, name="duplicate_orchestration"),
    path(f"{_ORCHESTRATION}/archive", views.archive, name="archive_orchestration"),
    path(f"{_ORCHESTRATION}/export", views.export_orchestration, name="export_orchestration"),
    path("library/workflows", views.new_workflow, name="new_workflow"),
    path(f"{_WORKFLOW}/duplicate", views.duplicate_workflow, name="duplicate_workflow"),
    path(f"{_WORKFLOW}/delete", views.delete_workflow, name="delete_workflow"),
    path(f"{_WORKFLOW}/export", views.export_workflow, name="export_workflow"),
]

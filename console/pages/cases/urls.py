from django.urls import path
from django.views.generic import RedirectView

from console.pages.cases import (
    bulk,
    details,
    filtering,
    merging,
    opening,
    page,
    queue,
    rating,
    recipients,
    redacting,
    suggesting,
    updates,
    writing,
)
from goals.deliveries import rating_links

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="queue"), name="home"),
    path(f"{rating_links.PREFIX}<str:secret>/", rating.rate, name="rate_case"),
    path("cases", queue.queue, name="queue"),
    path("cases/bulk", bulk.change_many, name="change_cases"),
    path("cases/filter", filtering.choose, name="filter_cases"),
    path("cases/tabs", filtering.save_tab, name="save_tab"),
    path("cases/tabs/<int:tab_id>/remove", filtering.remove_tab, name="remove_tab"),
    path("cases/new", opening.new_case, name="new_case"),
    path("cases/preview", writing.preview, name="reply_preview"),
    path("settings/signature", writing.signature, name="settings_signature"),
    path("cases/next", queue.next_case, name="next_case"),
    path("cases/gone", queue.gone, name="gone_cases"),
    path("cases/<str:case_id>", page.case, name="case"),
    path("cases/<str:case_id>/attachments/<str:attachment_id>", page.attachment, name="case_attachment"),
    path("cases/<str:case_id>/details", details.details, name="case_details"),
    path("cases/<str:case_id>/merge", merging.merge, name="case_merge"),
    path("cases/<str:case_id>/messages/<int:seq>/redact", redacting.redact, name="case_redact"),
    path("cases/<str:case_id>/recipients", recipients.change, name="case_recipients"),
    path("cases/<str:case_id>/suggestion", suggesting.suggest, name="case_suggestion"),
    path("cases/<str:case_id>/updates/<str:kind>", updates.update, name="case_update"),
]

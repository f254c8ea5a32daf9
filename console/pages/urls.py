from django.urls import include, path

from console.pages import hold, pairs, retention, stream, views
from console.pages.cases import colleagues

urlpatterns = [
    path("", include("console.pages.access.urls")),
    path("", include("console.pages.deliveries.urls")),
    path("orchestrations/<str:orchestration_id>/", include("console.pages.changes.urls")),
    path("", include("console.pages.goals.urls")),
    path("", include("console.pages.cases.urls")),
    path("", include("console.pages.attention.urls")),
    path("", include("console.pages.webhooks.urls")),
    path("", include("console.pages.schedules.urls")),
    path("", include("console.pages.reports.urls")),
    path("", include("console.pages.articles.urls")),
    path("", include("console.pages.saved_replies.urls")),
    path("", include("console.pages.connections.urls")),
    path("settings/hold", hold.page, name="hold"),
    path("settings/hold/release", hold.release, name="release_hold"),
    path("settings/retention", retention.settings_page, name="settings_retention"),
    path("cases/<str:case_id>/erase", retention.erase_case, name="erase_case"),
    path("live", stream.changes, name="live"),
    path("live/counts", views.counts, name="live_counts"),
    path("live/presence", colleagues.present, name="live_presence"),
    path("forms/pairs", pairs.redraw, name="redraw_pairs"),
    path("settings", views.settings, name="settings"),
    path("", include("console.pages.library.urls")),
    path("", include("console.pages.studio.urls")),
]

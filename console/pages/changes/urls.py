from django.urls import path

from console.pages.changes import (
    backtesting,
    expecting,
    publishing,
    rehearsing,
    script_editing,
    starting,
    trying,
    upgrading,
    versions,
)

urlpatterns = [
    path("publish", publishing.publish, name="publish"),
    path("publish/pins", publishing.pin, name="publish_pins"),
    path("versions", versions.history, name="versions"),
    path("versions/compare", versions.compare, name="compare_versions"),
    path("versions/<int:number>/restore", versions.restore, name="restore_version"),
    path("start", starting.start, name="start_goal"),
    path("rehearse", rehearsing.rehearse, name="rehearse"),
    path("rehearse/setting", script_editing.setting, name="rehearsal_setting"),
    path("rehearse/cue", script_editing.cue, name="rehearsal_cue"),
    path("rehearse/stand-in", script_editing.stand_in, name="rehearsal_stand_in"),
    path("rehearse/reset", script_editing.reset, name="rehearsal_reset"),
    path("rehearse/expect", expecting.expect, name="scenario_expect"),
    path("rehearse/untie", expecting.untie, name="scenario_untie"),
    path("rehearse/delete", expecting.delete, name="scenario_delete"),
    path("rehearse/from-case", expecting.from_a_case, name="scenario_from_case"),
    path("scenarios/<str:scenario_id>", rehearsing.rehearse, name="scenario"),
    path("backtest", backtesting.backtest, name="backtest"),
    path("backtest/next", backtesting.following, name="backtest_next"),
    path("backtest/live", backtesting.begin_live, name="backtest_live"),
    path("backtest/live/next", backtesting.following_live, name="backtest_live_next"),
    path("try", trying.try_it, name="try_it"),
    path("upgrade", upgrading.upgrade, name="upgrade"),
    path("upgrade/next", upgrading.following, name="upgrade_next"),
]

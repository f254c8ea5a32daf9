"""The short form of `make faults`."""

from tests.faults.storm import weather


def test_scaled_out_with_each_kind_of_fault(scaled_out):
    kills = ["kill steps", "kill web", "kill worker", "kill beat"]
    schedule = ["freeze_in_a_lock steps", *kills, "flush_redis", "restart_redis", "crash_postgres"]
    weather(scaled_out, schedule, goals=150, goals_per_s=12, seed=1)


def test_one_process_that_is_killed(one_process):
    weather(one_process, ["kill serve"], goals=40, goals_per_s=40, seed=1)

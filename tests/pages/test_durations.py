import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from console.pages.forms import DurationField, MomentField
from orchestrations import limits
from orchestrations.spec.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        *((text, "1 h 30 min") for text in ("1h30m", "1h30", "90 mins", "1.5 H", "1,5h", " 1 hour and 30 minutes ")),
        *((text, "1 h 30 min") for text in ("1\u00a0h\u202f30\u00a0min", "1 hr., 30 min.", "+90m", "１.５ｈ")),
        ("2 weeks", "14 d"),
        ("4000ms", "4 s"),
        (".25 s", "250 ms"),
        ("− 15 min", "-15 min"),
        ("0", "0 s"),
    ],
)
def test_durations_are_read_as_people_type_them(typed, shown):
    assert format_duration(parse_duration(typed)) == shown


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("", "a number and a unit"),
        ("soon", "a number and a unit"),
        ("1 h -5 min", "a number and a unit"),
        ("90", "needs a unit"),
        ("1 30 min", "needs a unit"),
        ("1.2.3 h", "a number and a unit|needs a unit"),
        ("1:30", "hours or minutes"),
        ("1,500 ms", "1500 or 1.500"),
        ("2 months", "vary in length"),
        ("3 fortnights", "not a unit"),
        ("1 h 2 h", "twice"),
        ("0.5 ms", "whole number"),
        ("99999 d", "longest"),
        ("1" * 5000, "too long"),
    ],
)
def test_an_unclear_duration_gets_advice(typed, advice):
    with pytest.raises(ValueError, match=advice):
        parse_duration(typed)


@given(st.integers(-limits.DURATION_MS, limits.DURATION_MS))
def test_a_shown_duration_reads_back_exactly(ms):
    assert parse_duration(format_duration(ms)) == ms


def test_a_short_form_keeps_only_neighbouring_units():
    assert format_duration(parse_duration("2 d 3 h 4 min"), units=2) == "2 d 3 h"
    assert format_duration(parse_duration("2 d 4 min"), units=2) == "2 d"


def test_the_field_cleans_to_milliseconds_within_its_bounds():
    field = DurationField(max_ms=60_000)
    assert (field.prepare_value(4_000), field.clean("4 s"), field.clean("0")) == ("4 s", 4_000, 0)
    assert DurationField(required=False).clean(" ") is None
    assert not field.has_changed(4_000, "4000 ms")
    for typed, message in [("-1 s", "at least 0 s"), ("2 min", "at most 1 min"), ("", "required")]:
        with pytest.raises(ValidationError, match=message):
            field.clean(typed)


def test_a_moment_is_typed_in_the_viewers_zone():
    field = MomentField()
    with timezone.override("Europe/Berlin"):
        assert field.clean("2027-01-01T01:00") == 1_798_761_600_000
        assert field.clean(field.prepare_value(1_798_761_601_234)) == 1_798_761_601_234
        with pytest.raises(ValidationError, match="ambiguous"):
            field.clean("2027-03-28T02:30")

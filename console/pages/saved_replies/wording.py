"""Says what a saved reply's updates will do, before or after their `{{ }}` are filled in."""

from console.pages import times
from orchestrations.spec import updates as u
from orchestrations.spec.documents import Json, as_text
from orchestrations.spec.durations import format_duration

TO_SENDER = "{{ me }}"


def will(update: dict[str, Json]) -> str:
    given = {name: value for name, value in update.items() if name != "type" and value not in (None, [])}
    match update["type"], given:
        case "tag", _:
            verbs = {"add": "tag", "remove": "untag"}
            said = "; ".join(f"{verb} {_listed(given[name])}" for name, verb in verbs.items() if name in given)
        case "set", _:
            said = "; ".join(f"set {name} to {_listed(value)}" for name, value in given.items())
        case "assign", _:
            said = f"assign to {given.get('assignee', 'nobody')}".replace(TO_SENDER, "whoever sends it")
        case "assign_team", _:
            said = f"assign to the team {given['team']}" if "team" in given else "assign to no team"
        case "snooze", {"until_ms": int(until_ms)}:
            said = f"snooze until {times.local(until_ms):%d %b %Y, %H:%M}"
        case "snooze", {"until_ms": until}:
            said = f"snooze for {format_duration(ms)}" if (ms := u.snooze_span_ms(until)) else f"snooze until {until}"
        case "snooze", _:
            said = "end its snooze"
        case kind, _:
            deed = "Close the case" if kind == u.Close.name else u.UPDATES[kind].as_step
            said = ": ".join([deed, *map(_listed, given.values())])
    return said[:1].upper() + said[1:] or "Change nothing"


def _listed(value: Json) -> str:
    return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)

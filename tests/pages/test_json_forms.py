from html.parser import HTMLParser

import pytest
from django.http import QueryDict
from hypothesis import given, settings
from hypothesis import strategies as st

from console.pages.schema_form import SchemaForm
from orchestrations.spec.documents import canonical

REFUND = {
    "type": "object",
    "required": ["amount", "urgent"],
    "properties": {
        "amount": {"type": "number", "minimum": 1},
        "urgent": {"type": "boolean"},
        "reason": {"enum": ["late", 2, "2"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "orders": {"type": "array", "items": {"type": "integer"}},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
        "ship.to": {"$ref": "#/$defs/address"},
        "lines": {"type": "array", "items": {"type": "object"}},
    },
    "$defs": {
        "address": {"required": ["city"], "properties": {"city": {"type": "string"}, "zip": {"pattern": "^[0-9]+$"}}}
    },
}
LEAST = {"value.amount": "5", "value.urgent": "false"}

texts = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from('\r\n <"'), max_size=6
)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
json_values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4)


class Untouched(HTMLParser):
    """What a browser sends for a form in which nothing was changed."""

    def __init__(self, form):
        super().__init__()
        self.data, self.name, self.text = QueryDict(mutable=True), None, ""
        self.feed(str(form).replace("\r\n", "\n").replace("\r", "\n"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.name, self.text = attributes.get("name", self.name), ""
        is_sent = tag == "input" and (attributes.get("type") != "checkbox" or "checked" in attributes)
        if is_sent or "selected" in attributes:
            self.data.appendlist(self.name, attributes.get("value", "").replace("\n", ""))

    def handle_data(self, text):
        self.text += text

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.data.appendlist(self.name, self.text.removeprefix("\n").replace("\n", "\r\n"))


def submitted(schema, data, **options):
    form = SchemaForm(schema, data, **options)
    assert form.is_valid(), form.errors.as_json()
    return form.value


def test_what_is_typed_becomes_json_of_the_right_types():
    typed = {
        "value.amount": " 2.0",
        "value.urgent": "true",
        "value.reason": '"2"',
        "value.note": "a\r\nb",
        "value.orders": "1\r\n\r\n 22",
        "value.tags": ['"b"'],
        "value.ship%2Eto.city": "Oslo",
        "value.lines": '[{"n": 1}]',
    }
    expected = {"amount": 2.0, "urgent": True, "reason": "2", "note": "a\nb", "orders": [1, 22], "tags": ["b"]}
    expected |= {"ship.to": {"city": "Oslo"}, "lines": [{"n": 1}]}
    assert canonical(submitted(REFUND, typed)) == canonical(expected)
    assert str(SchemaForm(REFUND)).count("As JSON") == 1


def test_what_is_optional_and_empty_is_left_out():
    assert submitted(REFUND, LEAST) == {"amount": 5, "urgent": False}


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({"value.amount": "0"}, "value.amount", "minimum of 1"),
        ({"value.amount": "1,50"}, "value.amount", "a point before any decimals"),
        ({"value.amount": "1e999"}, "value.amount", "Enter a number"),
        ({"value.amount": "nan"}, "value.amount", "Enter a number"),
        ({"value.urgent": ""}, "value.urgent", "required"),
        ({"value.orders": "1.5"}, "value.orders", "integer"),
        ({"value.ship%2Eto.zip": "1"}, "value.ship%2Eto.city", "required"),
        ({"value.lines": "[1,"}, "value.lines", "line 1"),
    ],
)
def test_an_error_stands_beside_its_field(typed, field, message):
    form = SchemaForm(REFUND, LEAST | typed)
    assert list(form.errors) == [field]
    assert message in form.errors[field][0]


@pytest.mark.parametrize(
    ("schema", "data", "value"),
    [
        ({"type": "integer"}, {"value": "0"}, 0),
        ({"type": ["string", "null"]}, {}, None),
        ({"type": "array"}, {}, []),
        ({"oneOf": [{"const": 1, "title": "One"}, {"const": 2}]}, {"value": "2"}, 2),
        ({"type": ["string", "number"]}, {"value": "1"}, 1),
        ({"properties": {"next": {"$ref": "#"}}}, {"value.next": '{"next": {}}'}, {"next": {"next": {}}}),
        ({"properties": {"a": {"required": ["b"], "properties": {"b": {"type": "array"}}}}}, {}, {}),
        ({"required": ["a"]}, {"value": '{"field": ""}', "value.0.$name": "a", "value.0": "x"}, {"a": "x"}),
        (None, {}, {}),
    ],
)
def test_other_shapes_of_schema(schema, data, value):
    assert submitted(schema, data) == value


def test_defaults_are_offered():
    schema = {"properties": {"tries": {"type": "integer", "default": 3}, "on": {"type": "boolean", "default": False}}}
    assert submitted(schema, Untouched(SchemaForm(schema)).data) == {"tries": 3, "on": False}


@settings(max_examples=40)
@given(st.dictionaries(texts, json_values, max_size=3))
def test_an_object_opened_and_saved_is_unchanged(value):
    described = {"properties": {name: {} for name in list(value)[:2]}}
    for schema in (None, described):
        data = Untouched(SchemaForm(schema, value=value)).data
        assert canonical(submitted(schema, data, value=value)) == canonical(value)


@pytest.mark.parametrize("start", [{"tags": ["b", "a"]}, {"note": " "}, {"note": None}, {"orders": []}, {"other": 1}])
def test_what_an_input_cannot_show_is_kept(start):
    value = {"amount": 5, "urgent": False} | start
    assert submitted(REFUND, Untouched(SchemaForm(REFUND, value=value)).data, value=value) == value


def test_rows_keep_what_was_typed_and_say_all_that_is_wrong_with_it():
    typed = {"value.1.$name": " a", "value.2.$name": "", "value.2": "many"}
    form = SchemaForm(None, {"value": '{"a": "007", "b": "", "n": 1}', **typed})
    assert not form.is_valid()
    assert all(words in str(form) for words in ("“a” is there already.", "It needs a name.", "Enter a number", "many"))


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ({"value.0.$name": "b", "value.1.$name": "c"}, {"b": 1, "c": ["x"]}),
        ({"value.0": "many", "value.0.$kind": "string"}, {"a": "many", "b": ["x"]}),
        ({"value.1.0": "2.0", "value.1.0.$kind": "number", "value.1.$add": ""}, {"a": 1, "b": [2.0, ""]}),
        ({"value.0": "many", "value.0.$remove": "", "value.1.0": "{{ y"}, {"b": ["{{ y"]}),
    ],
)
def test_edits_that_are_posted_together_all_apply(typed, value):
    assert canonical(submitted(None, {"value": '{"a": 1, "b": ["x"]}', **typed})) == canonical(value)

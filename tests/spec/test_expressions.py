import math
import operator

import pytest

from orchestrations.spec import expressions, templates
from orchestrations.spec.expressions import ExpressionError
from orchestrations.spec.templates import Filler


def filler(**given):
    return Filler(lambda name, _: given if name == "input" else None)


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{{ input.n }}", 2),
        (" {{ input.n }}", " 2"),
        ("{{ input.n }}{{ input.n }}", "22"),
        ("{{input.map}} {{ null }}{{ true }}", '{"a":2.0,"b":"é"} true'),
        ("{{ {'a': {'b': '}}'}} }}", {"a": {"b": "}}"}}),
        ("{{ '{{' }} 1 }}", "{{ 1 }}"),
        ({"{{ key }}": ["{{ input.typed }}", "<{{ input.typed }}>"]}, {"{{ key }}": ["{{ 1+1 }}", "<{{ 1+1 }}>"]}),
        ("{{ input.n == 2 ? 'two' : null }}", "two"),
        ("{{ [type(input.n) == int, type(input.map.a) == double] }}", [True] * 2),
        ("{{ input.?absent.orValue(['a', 'b'].join('-')) }}", "a-b"),
    ],
)
def test_templates(template, filled):
    assert list(templates.problems_in(template)) == []
    assert filler(n=2, map={"b": "é", "a": 2.0}, typed="{{ 1+1 }}").value(template) == filled


@pytest.mark.parametrize("number", [2**63 - 1, 2**63, 2**64 - 59, 2**64, -(2**63) - 1, 10**300 + 1], ids="abcdef")
def test_a_long_number_keeps_its_digits(number):
    fill = filler(id=number, next=number + 1, all=[{"id": number}])

    assert fill.url("/orders/{{ input.id }}") == f"/orders/{number}"
    assert fill.value("{{ input.all }}") == [{"id": number}]
    assert fill.value("{{ [string(input.id), '#%s'.format([input.id])] }}") == [str(number), f"#{number}"]
    assert fill.value("{{ [input.id == input.next, input.id < input.next, input.id > 5] }}") == [0, 1, number > 5]
    assert fill.value("{{ input.all.filter(one, one.id == input.id).map(one, one.id - 1) }}") == [number - 1]
    assert fill.value("{{ [input.id % 10, -input.id] }}") == [number % (10 if number > 0 else -10), -number]


@pytest.mark.parametrize(("left", "right"), [(10, 1.5), (-10.5, 4), (10.5, 4.0), (2**63, 0.5), (1.5, 2**70)])
@pytest.mark.parametrize(
    ("sign", "function"),
    {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": math.fmod}.items(),
)
def test_whole_and_fractional_numbers_mix(left, right, sign, function):
    assert filler(a=left, b=right).value(f"{{{{ input.a {sign} input.b }}}}") == function(left, right)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("1.5 / 0", "by zero"),
        ("1 % 0.0", "by zero"),
        ("input + 1", "a map is not a number"),
        ("input.long * 0.5", "too large"),
        ("[input.long]" + ".map(n, n * n)" * 30, "limit"),
    ],
)
def test_arithmetic_without_an_answer_says_why(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        filler(long=10**400).value(f"{{{{ {source} }}}}")


@pytest.mark.parametrize(
    ("template", "url"),
    [
        (
            "https://a.example/{{ input.v }}?q={{ input.v }}",
            "https://a.example/a%2Fb%3F%26%20%C3%A9?q=a%2Fb%3F%26%20%C3%A9",
        ),
        ("https://a.example/x/{{ input.up }}/y", "https://a.example/x/%2E%2E/y"),
        ("https://{{ input.host }}.example/", "https://evil.test%2F%40.example/"),
        ("{{ input.base }}/x", "https://b.example/api/x"),
    ],
)
def test_a_value_stays_in_its_part_of_a_url(template, url):
    assert filler(v="a/b?& é", up="..", host="evil.test/@", base="https://b.example/api").url(template) == url


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{{ 1 + }}", "Syntax error"),
        ("{{ inptu.n }}", "nothing is called `inptu`"),
        ("Hello {{ input.n", "closes this"),
        ("{{ " + "[1].all(n, " * 5 + "true" + ")" * 5 + " }}", "4 loops"),
        ("{{ }}", "an expression is empty"),
        ("{{ '" + "x" * 2000 + "' }}", "2,000 characters"),
        ("{{ " + "(" * 500 + "1" + ")" * 500 + " }}", "recursion"),
    ],
)
def test_what_is_found_when_saving(template, problem):
    (found,) = templates.problems_in(template)
    assert problem in found


@pytest.mark.parametrize(
    "source", ["b'x'", "1.0 / 0.0", "{1: 2}", "duration('1h')", "type(1)", "input.?n", "[optional.of(1)]"]
)
def test_a_result_must_be_json(source):
    with pytest.raises(ExpressionError, match="not JSON"):
        filler(n=1).value(f"{{{{ {source} }}}}")


@pytest.mark.parametrize(
    "source",
    [
        "input.text.replace('x', input.text)",
        "input.text.split('').join(input.text)",
        "input.list.map(n, input.text + string(n))",
        "input.list.map(a, input.list.map(b, a))",
        "[input.text]" + ".map(t, t + t + t + t)" * 12,
        "[input.list]" + ".map(l, [l, l, l, l])" * 12,
        "input.list.all(n, input.text.contains(input.text + 'y') || true)",
        "optional.of(input.text).optMap(t, t.replace('x', t)).hasValue()",
    ],
)
def test_an_expression_that_would_run_away_is_stopped(source):
    with pytest.raises(ExpressionError, match="limit"):
        filler(text="x" * 200_000, list=list(range(5_000))).value(f"{{{{ {source} }}}}")


def test_ordinary_work_on_a_full_batch_is_within_the_bound():
    batch = [{"text": "x" * 200_000}, *[{"text": "Short message " * 15}] * 199]
    source = "{{ size(input.batch.filter(m, m.text != '').map(m, m.text.lowerAscii()).join('\\n').replace('x', 'y')) }}"

    assert filler(batch=batch).value(source) == 200_000 + 199 * 211


def test_an_expression_asks_only_for_the_fields_that_it_reads():
    reads = expressions.compiled("steps.a.n + steps['b'].n + size(input) + (has(case.batch) ? 1 : 0)").reads

    assert reads == {"steps": {"a", "b"}, "input": None, "case": {"batch"}}

import random
import re
from html import unescape

import pytest

from goals.answering.markdown import from_plain, html_of, literal, text_of

PIECES = [
    *"*_`[]()<>#-+\\!~&:. \n\t",
    *("**", "__", "```", "~~~", "1. ", "- ", "> ", "# ", "\n\n", "    ", "a", "é", "7", "&amp;", "<b>", "{{ 1 }}"),
    *("http://evil.example", "[x](http://evil.example)", "<http://evil.example>", "<a@b.example>", "[x]: /y"),
]


def texts():
    chance = random.Random(19)
    return ["".join(chance.choices(PIECES, k=chance.randint(1, 12))) for _ in range(1_500)]


def tags_in(html):
    return set(re.findall(r"<(\w+)", html))


def test_a_customers_words_are_never_markup():
    for text in texts():
        source = literal(text)
        assert tags_in(html_of(source)) <= {"p", "br"}, text
        assert unescape(re.sub("<[^>]+>", "", html_of(source))).split() == text.split(), text
        assert text_of(source).split() == text.split(), text


def test_a_draft_hides_no_address_behind_a_link():
    for text in texts():
        html = html_of(from_plain(text))
        assert tags_in(html) <= {"p", "br", "ul", "ol", "li", "a"}, text
        assert all(words.startswith("http://evil.example") for words in re.findall("<a [^>]*>([^<]*)", html)), text


def test_an_ordinary_draft_gets_no_backslash():
    draft = "Hi Ida,\n\n1. Open Settings > Billing (order #12).\n- Mail ida_b@example.com, or C:\\Users\nhttps://a.example/x_y"
    assert from_plain(draft) == draft
    assert 'href="https://a.example/h"' in html_of(from_plain("See our help (https://a.example/h)."))


@pytest.mark.parametrize(
    "typed",
    [
        "Best,\nMaya\n--\nSupport",
        "Total\n=====",
        "<script>alert(1)</script> &copy;",
        "[1]: /help",
        "[x](javascript:alert(1))",
    ],
)
def test_what_was_not_meant_as_markup_stays(typed):
    assert (tags_in(html_of(typed)) - {"br"}, text_of(typed)) == ({"p"}, typed)


def test_the_text_says_all_that_the_html_does():
    source = "**Hi**,\nsee [help](https://a.example/h) or https://a.example/_x_/y."
    source += "\n\n> Broken\n\n2. a\n3. b\n\n```\n  x\n```"
    assert text_of(source) == (
        "Hi,\nsee help (https://a.example/h) or https://a.example/_x_/y.\n\n> Broken\n\n2. a\n3. b\n\n  x"
    )
    assert re.findall('href="([^"]+)', html_of(source)) == ["https://a.example/h", "https://a.example/_x_/y"]
    assert tags_in(html_of("![pixel](https://a.example/p.png)")) == {"p", "a"}

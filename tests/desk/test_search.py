from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from goals.models import Case
from tests.support.definitions import desk
from tests.support.driving import Api, ok

CASES = {
    "acme/shop#12": ("Überweisung fehlgeschlagen", "jonas@example.com", "The INVOICE for the café doesn't add up."),
    "acme/shop#3": ("配送について", "yuki@example.org", "東京タワーの注文が届きません"),
    "8823": ("Login", "ana@example.net", "मेरा पासवर्ड 12 says NOT (found) 환불해주세요"),
    "###": ("🔥", None, "x" * 5_000),
}
FINDS = {
    "acme/shop#12": ["acme/shop#12"],
    "cme/sho": ["acme/shop#12", "acme/shop#3"],
    "82": ["8823"],
    "weisung": ["acme/shop#12"],
    "UBERWEISUNG": ["acme/shop#12"],
    "invoic": ["acme/shop#12"],
    "cafe doesn’t": ["acme/shop#12"],
    "fehlgeschlagen invoice jonas": ["acme/shop#12"],
    "invoice yuki": [],
    "yuki@example.org": ["acme/shop#3"],
    "example.net": ["8823"],
    "注文": ["acme/shop#3"],
    "京タワー": ["acme/shop#3"],
    "届": ["acme/shop#3"],
    "ん": ["acme/shop#3"],
    "京都": [],
    "환불": ["8823"],
    "पासवर्ड": ["8823"],
    'NOT "(found': ["8823"],
    "login:* | invoice": [],
    "###": ["###"],
    "🔥": ["###"],
    "x" * 3_000: ["###"],
    "%": [],
    "' \\": [],
}


def found(api, words):
    return sorted(case["key"] for case in api.get("/cases", q=words)["cases"])


def test_both_databases_find_the_same_cases(each_server, workspace):
    api, stranger = Api(each_server.api(workspace=workspace)), Api(each_server.api())
    name = api.publish(desk(quiet_window_ms=60_000))
    for key, (subject, author, text) in CASES.items():
        api.case(name, key).say(text, subject=subject, author=author)
    api.case(name, "long").say(" ".join(f"{number}-" * 12 for number in range(100_000, 110_000)))

    assert {words: found(api, words) for words in FINDS} == FINDS
    assert found(stranger, "fehlgeschlagen") == []

    ok(api.case(name, "8823").update("set", subject="Parcel"))
    ok(api.case(name, "8823").update("note", text="Rang the courier"))
    assert [found(api, words) for words in ("login", "parcel courier")] == [[], ["8823"]]


def test_whatever_was_written_is_found_by_typing_it_again(api):
    name = api.publish(desk())

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=30))
    def check(text):
        case = api.case(name)
        case.say("Hello", subject=text)
        assert case.address["key"] in found(api, text)

    check()


def test_deleting_a_case_takes_its_words_out_of_the_index(api):
    api.case(desk()).say("Aardvark", subject="Zebra")

    Case.objects.all().delete()

    with connection.cursor() as cursor:
        cursor.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, goals_search, row)")
        assert cursor.execute("SELECT term FROM temp.terms").fetchall() == []

from tests.support.definitions import SECOND, desk


def test_a_burst_is_answered_once(api, pass_time):
    case = api.case(desk())
    for text in ("Refund", "No, exchange", "Size M"):
        case.say(text)
        pass_time(2 * SECOND)
    assert case.replies() == []

    pass_time(2 * SECOND)

    assert case.replies() == ["Re: Refund + No, exchange + Size M"]

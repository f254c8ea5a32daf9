import pytest

from tests.deliveries.conftest import mail_server, new_case  # noqa: F401
from tests.desk.conftest import maya, visit  # noqa: F401


@pytest.fixture
def save(api):
    def save_reply(text, *updates, name="Refund"):
        return api.do("/saved-replies", name=name, text=text, updates=list(updates))["saved_reply"]["reply_id"]

    return save_reply

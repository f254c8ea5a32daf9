"""The code blocks of the manual."""

import json
import re

from tests.support.server import PROJECT_DIR


def blocks(page, language):
    text = (PROJECT_DIR / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def documents(page):
    return [json.loads(block) for block in blocks(page, "json")]

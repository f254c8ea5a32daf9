"""Zendesk's tickets and mboxes, written briefly."""

import json

ANNA = {"id": 11, "name": "Anna Berg", "email": "anna@example.com", "role": "end-user"}
SAM = {"id": 21, "name": "Sam Okafor", "email": "sam@acme.example", "role": "agent"}


def comment(number, author, body, *, public=True, **more):
    """The comment with this number was written on that day of March 2021."""
    given = {"id": 900 + number, "type": "Comment", "author_id": author["id"], "body": body, "public": public}
    return given | {"attachments": [], "created_at": f"2021-03-{number:02}T09:00:00.000Z"} | more


ASKED = comment(1, ANNA, "My kettle leaks. Grüße", metadata={"system": {"message_id": "<asked@example.com>"}})
NOTED = comment(2, SAM, "Third from this batch", public=False)
ANSWERED = comment(3, SAM, "A new one is on its way")


def ticket(number=1, comments=(ASKED, NOTED, ANSWERED), **more):
    """As the full JSON export has it, with its people inside."""
    return {
        "url": f"https://acme.zendesk.com/api/v2/tickets/{number}.json",
        "id": number,
        "created_at": "2021-03-01T09:00:00.000Z",
        "updated_at": comments[-1]["created_at"],
        "subject": "Leaking kettle",
        "description": comments[0]["body"],
        "status": "closed",
        "priority": "high",
        "tags": ["kettle", "Warranty"],
        "submitter": ANNA,
        "requester": ANNA,
        "assignee": SAM,
        "group": {"id": 5, "name": "Returns"},
        "organization": None,
        "collaborator": [],
        "custom_fields": [{"id": 77, "value": "A-1042"}, {"id": 78, "value": None}],
        "satisfaction_rating": {"score": "unoffered"},
        "comments": list(comments),
    } | more


def ndjson(*records):
    lines = (one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for one in records)
    return "".join(f"{line}\n" for line in lines).encode()


def mbox(*mails):
    escaped = (raw.replace(b"\r\n", b"\n").replace(b"\nFrom ", b"\n>From ").rstrip(b"\n") for raw in mails)
    return b"".join(b"From MAILER-DAEMON Mon Mar  1 09:00:00 2021\n" + raw + b"\n\n" for raw in escaped)

"""The peak memory of `outlast import` for some cases and for ten times as many, from Zendesk and from an mbox.

Each import is a process of its own, into a new workspace on SQLite. A case has three messages and its own customer.
`CASES` sets the smaller number.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import django

from tests.benchmarks.long_case import connect

FEW = int(os.environ.get("CASES", "2000"))
ALLOWED_RATIO = 1.1
TEXT = "The kettle that came on Monday leaks at its handle. " * 10


def tickets(number):
    from tests.support.archives import ANNA, SAM, comment, ndjson, ticket

    customer = ANNA | {"id": 1_000 + number, "email": f"customer{number}@example.com"}
    comments = [comment(day, author, f"{number} {TEXT}") for day, author in enumerate((customer, SAM, customer), 1)]
    return ndjson(ticket(number, comments, requester=customer, submitter=customer))


def mails(number):
    from tests.support.archives import mbox
    from tests.support.mails import mail

    customer, desk, first = f"customer{number}@example.com", "help@acme.example", f"<{number}@example.com>"
    return mbox(
        mail(f"{number} {TEXT}", sender=customer, message_id=first),
        mail("We will send another.", sender=desk, to=customer, references=first),
        mail("Thank you.", sender=customer, references=first),
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", OUTLAST_DATA_DIR=folder)
        django.setup()
        ratios = []
        for write in (tickets, mails):
            few, many = (peak_mb(Path(folder, "source"), write, count) for count in (FEW, 10 * FEW))
            ratios.append(many / few)
            print(f"{write.__name__}: {many / few:.2f}x")
        return 0 if max(ratios) <= ALLOWED_RATIO else 1


def peak_mb(source, write, count):
    from goals.models import Case
    from orchestrations.models import Orchestration
    from tests.support.definitions import desk

    door = Orchestration.objects.get(slug=connect().publish(desk()))
    with source.open("wb") as file:
        file.writelines(map(write, range(count)))
    # A process inherits the peak of the one that starts it, so the importer is started by a small one that reports.
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
    )
    command = [sys.executable, "manage.py", "import", "--workspace", door.workspace.slug, "--ours", "acme.example"]
    peak_kb, cpu_s = map(float, subprocess.check_output([sys.executable, "-c", meter, *command, source]).split())
    assert Case.objects.filter(orchestration=door, last_seq=3).count() == count
    print(f"{count:,} cases from {write.__name__}: {peak_kb / 1024:.1f} MB at the peak, {cpu_s:.1f} s of CPU")
    return peak_kb / 1024

"""Reads every source once to index it, and then stores its cases."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from console.transfer.cases import mbox, sources, zendesk
from console.transfer.cases.run import Run
from console.transfer.outcome import CannotTransfer, Progress, Shelf, workspace_named
from goals.queries import queue
from orchestrations import library
from orchestrations.models import Orchestration
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import ENGINE


def import_cases(
    paths: Sequence[Path],
    slug: str,
    orchestration_id: str | None,
    ours: Sequence[str],
    progress: Progress,
    shelf: Shelf,
) -> str:
    """Imports the tickets and mails in some files, and says what came of it."""
    door = _door(slug, orchestration_id)
    with closing(sqlite3.connect("")) as scratch:  # SQLite deletes it, however the process ends
        run = Run(door, scratch, progress, shelf)
        tickets, mails = zendesk.Tickets(run), mbox.Mails(run, ours)
        for source in sources.each(paths, shelf):
            try:
                (mails if source.is_mbox else tickets).index(source)
            except sources.DAMAGE as error:
                shelf(sources.damaged(source.name, error))
        if not (tickets.total or mails.total):
            raise CannotTransfer("These files hold no ticket and no mail. Nothing was imported.")
        try:
            mails.store()
            tickets.store()
        finally:
            if run.counts["new"] or run.counts["changed"]:
                audit.record(door.workspace, audit.COMMAND_LINE, f"Imported into “{door.name}” ({run.totals})")
    remarks = [sentence.format(f"{count:,}") for sentence, count in run.remarks.items() if count]
    return "\n".join([f"Imported into `{door.slug}` of `{slug}`: {run.totals}.", *remarks])


def _door(slug: str, orchestration_id: str | None) -> Orchestration:
    """Finds the orchestration that the cases will belong to, which is the one that runs if they are reopened."""
    workspace = workspace_named(slug)
    desks = queue.desks(Caller(workspace, ENGINE))
    if not desks:
        raise CannotTransfer(f"`{slug}` has no published orchestration that makes cases. Publish one first.")
    chosen = orchestration_id or (next(iter(desks)) if len(desks) == 1 else None)
    if chosen is None or chosen not in desks:
        raise CannotTransfer(f"Pass --orchestration with one that makes cases: {', '.join(sorted(desks))}.")
    return library.get(workspace, chosen)

"""The events of a merge, in plain words. They hold only the other case's id, so its key is looked up."""

from console.pages.goals.line import Words, bookkeeping, news
from console.pages.goals.names import Names
from console.pages.phrases import counted
from goals.kernel import events as e
from goals.kernel import merging
from goals.kernel.events import Entry


def of_merge(names: Names, entry: Entry, who: str) -> Words | None:
    def key_of(case_id: str) -> str:
        if other := merging.other_case(names.view, case_id):
            return other.case.details.key
        return "a deleted case" if names.view.lookup.knows_other_cases() else case_id

    match event := entry.event:
        case e.Merged(merge, workflow):
            who = f"The workflow “{workflow}”" if workflow else who
            return news(f"{who} merged this case into {key_of(merge.into)}", "git-branch", "accent")
        case e.Carried(merge, moved) if moved:
            return news(f"{counted(moved, 'message')} moved to {key_of(merge.into)}", "corner-down-right")
        case e.Carried():
            return bookkeeping("The other case is up to date with this one")
        case e.Unmerged():
            return news("It is not merged any more", "undo-2", "warning", event.why)
        case e.Absorbed():
            whose = ", which is another customer’s," if event.is_apart else ""
            text = f"{entry.actor or 'A workflow'} merged {key_of(event.case_id)}{whose} into this case"
            return news(text, "git-branch", "accent")
        case e.AnsweredElsewhere():
            return news(f"The other customer was answered in {key_of(event.case_id)}", "check-check", "success")
    return None

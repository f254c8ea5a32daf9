"""What a form is made of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from orchestrations.editing.names import Document
from orchestrations.spec.documents import Json


class Slot:
    """A place in the document, which need not hold anything yet. Its name is the path to it."""

    def __init__(self, read: Callable[[], Json], parent: "Slot | None" = None, key: str | int = "", name: str = ""):
        self._read, self._parent, self._key, self.name = read, parent, key, name
        self._is_optional = False

    @classmethod
    def root(cls, subject: Document) -> "Slot":
        return cls(lambda: subject)

    def __getitem__(self, key: str | int) -> "Slot":
        return self.child(key, str(key))

    def child(self, key: str | int, name: str) -> "Slot":
        def read() -> Json:
            holder = self.get()
            if isinstance(holder, list) and isinstance(key, int):
                return holder[key] if key < len(holder) else None
            return holder.get(key) if isinstance(holder, dict) else None

        return Slot(read, self, key, f"{self.name}.{name}".lstrip("."))

    def optional(self, key: str) -> "Slot":
        """Returns the slot of an object that goes when its last field does."""
        slot = self[key]
        slot._is_optional = True
        return slot

    def get(self, default: Json = None) -> Json:
        value = self._read()
        return default if value is None else value

    def set(self, value: Json) -> None:
        assert self._parent is not None
        if self._parent.get() is None:
            self._parent.set({})
        self._parent.get()[self._key] = value

    def clear(self) -> None:
        assert self._parent is not None
        holder = self._parent.get({})
        if isinstance(self._key, int) or self._key in holder:
            del holder[self._key]
        if self._parent._is_optional and not holder:
            self._parent.clear()

    def put(self, value: Json) -> None:
        """Sets the slot's value, or clears the slot for None."""
        if value is None:
            self.clear()
        else:
            self.set(value)

    def append(self, item: Json) -> None:
        self.set([*self.get([]), item])

    def entries(self) -> list["Slot"]:
        return [self[place] for place in range(len(self.get([])))]


Widget: TypeAlias = Literal["text", "area", "select", "check", "moment", "button", "pick"]


@dataclass
class Control:
    """Describes one input or button of the inspector.

    `apply` takes what was typed, and raises a `ValueError` or a `Refusal` that says what is wrong with it.
    """

    name: str
    label: str
    widget: Widget
    apply: Callable[[str], object]
    text: str = ""
    help: str = ""
    placeholder: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    suggestions: Sequence[str] = ()
    code: Literal["", "expression", "template", "json"] = ""
    lazy: bool = False  # half of what is typed would do harm, so it is sent when the field is left
    slow: bool = False  # the start of what is typed could be a value too, so it is sent after a longer pause
    bare: bool = False  # the label is for screen readers alone
    icon: str = ""
    problem: str = ""


@dataclass
class Note:
    """Something to read, which may lead to another part of the graph or to another page."""

    text: str
    tone: str = ""
    handle: str = ""
    url: str = ""
    icon: str = "pencil"  # beside a link to another page
    widget: str = "note"


@dataclass
class Group:
    title: str
    items: "list[Part]"
    layout: Literal["section", "folded", "box", "entry", "row", "plain"] = "section"
    name: str = ""  # the field that an issue about it would name
    help: str = ""
    widget: str = "group"


@dataclass
class NewWorkflow:
    """The button that makes a workflow for a node."""

    node_id: str
    replaces: str = ""  # the id of the workflow that the node has
    replaces_name: str = ""
    widget: str = "new_workflow"


Part: TypeAlias = Control | Note | Group | NewWorkflow


def row(*items: Part) -> Group:
    return Group("", list(items), "row")


def controls_in(parts: Sequence[Part]) -> Iterator[Control]:
    for part in parts:
        if isinstance(part, Group):
            yield from controls_in(part.items)
        elif isinstance(part, Control):
            yield part

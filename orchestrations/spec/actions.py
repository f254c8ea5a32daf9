"""What a step can do. Each kind is declared here once, with all that validation and the pages need to know of it.

A new kind also needs code that performs it, in `goals.kernel.rules.steps` or `goals.steps`, and a form in the Studio.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import Field

from orchestrations.spec import expressions, schemas, templates, updates
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Definition, Key, kinds_in
from orchestrations.spec.templates import Filler


class BaseAction(Definition):
    label: ClassVar[str]
    about: ClassVar[str]
    icon: ClassVar[str]
    outputs: ClassVar[dict[str, Json]] = {}  # the JSON Schema of each field, where the step sets none of its own
    only_in_a_case: ClassVar[str] = ""  # what every action of its kind does that only a case can

    @property
    def needs_case(self) -> str:
        return self.only_in_a_case

    @property
    def acts(self) -> bool:
        """Says whether it changes the world, where its step does not say."""
        return False

    def problems(self) -> Iterator[str]:
        """Finds what is wrong with it, other than its expressions."""
        yield from ()

    def expression_problems(self, more: tuple[str, ...] = ()) -> Iterator[str]:
        return templates.problems_in(self.written(), more)


class SetAction(BaseAction):
    label, about, icon = "Value", "Works out a value", "braces"
    kind: Literal["set"]
    value: Json = Field(None, title="Value")


class ReplyAction(BaseAction):
    label, about, icon = "Reply", "Answers the customer", "reply"
    outputs = {"sent": {"type": "boolean"}}
    only_in_a_case = "replies to a customer"
    kind: Literal["reply"]
    text: str = Field(title="Reply", description="its text")
    summary: str | None = Field(None, title="Summary")
    interim: bool = False
    review: bool | str = False
    ask_rating: bool = Field(False, title="Asks for a rating")

    def problems(self) -> Iterator[str]:
        if isinstance(self.review, str) and not templates.is_one_expression(self.review):
            yield "`review` must be true, false or one `{{ }}` expression"


class UpdateAction(BaseAction):
    label, about, icon = "Update", "Changes the case: a note, its priority, who has it", "pencil"
    only_in_a_case = "updates its case"
    kind: Literal["update"]
    update: dict[str, Any] = Field(title="Update", description="an update")

    def problems(self) -> Iterator[str]:
        if problem := updates.problem_as_step(self.update):
            yield problem


class BaseJob(BaseAction):
    """An action that reaches outside, so a worker does it, away from any lock."""

    def request(self, fill: Filler) -> Json:
        """Fills its templates, giving what the worker is handed."""
        raise NotImplementedError


class TaskAction(BaseJob):
    label, about, icon = "Task", "Hands work to a worker or a person", "list-checks"
    kind: Literal["task"]
    queue: Key = Field("default", title="Queue")
    input: Json = Field(None, title="Input")

    def request(self, fill: Filler) -> Json:
        return fill.value("{{ input }}" if self.input is None else self.input)


class HttpAction(BaseJob):
    label, about, icon = "HTTP", "Calls a URL", "globe"
    outputs = {"status": {"type": "integer", "default": 200}, "body": {"type": "object"}}
    kind: Literal["http"]
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = Field("GET", title="Method")
    url: str = Field(min_length=1, title="URL", description="a URL")
    headers: dict[str, str] = Field({}, title="Headers")
    body: Json = Field(None, alias="json", title="Body")
    connection: Key | None = Field(None, title="Connection")

    @property
    def acts(self) -> bool:
        return self.method != "GET"

    def request(self, fill: Filler) -> Json:
        headers = {name: fill.text(value) for name, value in self.headers.items()}
        return {"url": fill.url(self.url), "headers": headers, "json": fill.value(self.body)}


class ToolEntry(Definition):
    """A tool that a model may call, with its limits. It is an MCP server's `tool`, or an `http` action with a name."""

    tool: Key | None = None
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,60}$")] | None = None
    description: str | None = None
    arguments_schema: dict[str, Any] | None = Field(None, alias="schema")
    action: HttpAction | None = None
    fixed: dict[str, Any] = {}
    approval: bool | str | None = None
    acts: bool | None = None

    @property
    def label(self) -> str:
        return self.tool or self.name or ""

    def problems(self) -> Iterator[str]:
        as_http = [part is not None for part in (self.name, self.description, self.action)]
        if any([*as_http, self.arguments_schema]) if self.tool else not all(as_http):
            yield "a tool has either `tool`, or a `name`, a `description` and an `action`"
        if self.arguments_schema is not None and (problem := schemas.problem_in(self.arguments_schema)):
            yield f"the `schema` of `{self.label}`: {problem}"
        if isinstance(self.approval, str) and not templates.is_one_expression(self.approval):
            yield f"the `approval` of `{self.label}` must be true, false or one `{{{{ }}}}` expression"
        if self.action and not self.action.connection and not _has_own_host(self.action.url):
            yield f"`{self.label}` needs a `connection`, or a `url` that spells out its host, so that no model picks it"


def _has_own_host(url: str) -> bool:
    return url.partition("{{")[0].count("/") >= 3 or "{{" not in url


# The fields that hold what a case's customer wrote, or a model's account of it.
_CUSTOMERS_WORDS = {
    "case": frozenset({"batch", "recent", "transcript", "subject", "summary", "draft"}),
    "customer": frozenset({"name"}),
}


class AgentAction(BaseJob):
    label, about, icon = "Agent", "Asks a model", "bot"
    outputs = {"text": {"type": "string"}}
    kind: Literal["agent"]
    instructions: str | None = Field(None, title="Instructions")
    prompt: str | None = Field(None, title="Prompt")  # the step's objective, where there is nothing else to say
    connection: Key | None = Field(None, title="Connection")
    conversation: bool = False
    articles: bool = False
    tools: list[Key | ToolEntry] = []

    @property
    def entries(self) -> list[ToolEntry]:
        return [ToolEntry.model_construct(tool=one) if isinstance(one, str) else one for one in self.tools]

    @property
    def has_tools(self) -> bool:
        return bool(self.tools) or self.articles

    @property
    def acts(self) -> bool:
        return any((not one.action or one.action.acts) if one.acts is None else one.acts for one in self.entries)

    @property
    def needs_case(self) -> str:
        return "shows a model the conversation" if self.conversation else ""

    def problems(self) -> Iterator[str]:
        for entry in self.entries:
            yield from entry.problems()
        listed = Counter(entry.label for entry in self.entries)
        for label in {one.label for one in self.tools if isinstance(one, ToolEntry) and listed[one.label] > 1}:
            yield f"the tool `{label}` is listed twice"
        for source in templates.sources_in(self.instructions):
            reads = {} if expressions.problem_in(source, expressions.OF_AN_ITEM) else expressions.compiled(source).reads
            if any(theirs & (reads[name] or theirs) for name, theirs in _CUSTOMERS_WORDS.items() if name in reads):
                yield f"`instructions` cannot hold a customer's words, as `{source}` would. Use `conversation`"

    def expression_problems(self, more: tuple[str, ...] = ()) -> Iterator[str]:
        yield from templates.problems_in([self.instructions, self.prompt, *(one.fixed for one in self.entries)], more)
        for entry in self.entries:
            in_call = [entry.approval, entry.action and entry.action.written()]
            yield from templates.problems_in(in_call, (*more, expressions.ARGUMENTS))

    def request(self, fill: Filler) -> Json:
        request: dict[str, Json] = {}
        if self.instructions is not None:
            request["instructions"] = fill.text(self.instructions)
        if self.prompt is not None:
            request["prompt"] = fill.text(self.prompt)
        elif not self.conversation:
            request |= {"input": fill.value("{{ input }}"), "steps": fill.value("{{ steps }}")}
        if fixed := {entry.label: fill.value(entry.fixed) for entry in self.entries if entry.fixed}:
            request["fixed"] = fixed
        return request


class McpAction(BaseJob):
    label, about, icon = "MCP tool", "Calls a tool of an MCP server", "plug"
    kind: Literal["mcp"]
    connection: Key = Field(title="Connection", description="a connection")
    tool: Key = Field(title="Tool", description="a tool")
    arguments: dict[str, Any] | str = Field({}, title="Arguments")

    @property
    def acts(self) -> bool:
        return True

    def request(self, fill: Filler) -> Json:
        return {"arguments": fill.value(self.arguments)}


class GoalAction(BaseAction):
    label, about, icon = "Child goal", "Starts a goal, and waits for its end", "target"
    outputs = {"goal_id": {"type": "string"}, "value": {}}
    kind: Literal["goal"]
    orchestration_id: Key = Field(title="Orchestration", description="an orchestration")
    objective: str | None = Field(None, title="Objective")  # the step's, where there is none
    input: Json = Field(None, title="Input")
    detach: bool = False

    @property
    def acts(self) -> bool:
        return True


JobAction: TypeAlias = TaskAction | HttpAction | AgentAction | McpAction
JobKind: TypeAlias = Literal["task", "http", "agent", "mcp", "goal"]

UndoAction: TypeAlias = Annotated[SetAction | JobAction, Field(discriminator="kind")]
Action: TypeAlias = Annotated[
    SetAction | JobAction | ReplyAction | UpdateAction | GoalAction, Field(discriminator="kind")
]

# In the order that the Studio offers them. A field's `title` is its label in forms, and the `description` of a required
# one is how an issue says that it is missing.
ACTIONS = {str(kind): action for kind, action in kinds_in(Action).items() if issubclass(action, BaseAction)}
UNDO_KINDS = tuple(map(str, kinds_in(UndoAction)))

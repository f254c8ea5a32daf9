"""What a step can do. Each action fills its own templates, giving the request that a worker is handed."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Definition, Key
from orchestrations.spec.templates import Filler


class SetAction(Definition):
    kind: Literal["set"]
    value: Json = None


class ReplyAction(Definition):
    kind: Literal["reply"]
    text: str
    summary: str | None = None
    interim: bool = False


class TaskAction(Definition):
    kind: Literal["task"]
    queue: Key = "default"
    input: Json = None

    def request(self, fill: Filler) -> Json:
        return fill.value("{{ input }}" if self.input is None else self.input)


class HttpAction(Definition):
    kind: Literal["http"]
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    url: Annotated[str, Field(min_length=1)]
    headers: dict[str, str] = {}
    body: Json = Field(None, alias="json")
    connection: Key | None = None

    def request(self, fill: Filler) -> Json:
        headers = {name: fill.text(value) for name, value in self.headers.items()}
        return {"url": fill.url(self.url), "headers": headers, "json": fill.value(self.body)}


class AgentAction(Definition):
    kind: Literal["agent"]
    prompt: str | None = None  # the step's objective, where there is none
    connection: Key | None = None
    tools: list[Key] = []

    def request(self, fill: Filler) -> Json:
        if self.prompt is None:
            return {"input": fill.value("{{ input }}"), "steps": fill.value("{{ steps }}")}
        return {"prompt": fill.text(self.prompt)}


class McpAction(Definition):
    kind: Literal["mcp"]
    connection: Key
    tool: Key
    arguments: dict[str, Any] | str = {}

    def request(self, fill: Filler) -> Json:
        return {"arguments": fill.value(self.arguments)}


# These reach outside: a worker does them, away from any lock.
JobAction: TypeAlias = TaskAction | HttpAction | AgentAction | McpAction
JobKind: TypeAlias = Literal["task", "http", "agent", "mcp"]

Action: TypeAlias = Annotated[SetAction | ReplyAction | JobAction, Field(discriminator="kind")]
UndoAction: TypeAlias = Annotated[SetAction | JobAction, Field(discriminator="kind")]

"""`outlast test`: checks a folder's definitions and plays its scenarios, with no server and no database."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree as ET

from console.folders.reading import File, Mistakes, read_folder
from goals.changes.scenarios import judging
from goals.changes.scenarios.playing import Stage
from orchestrations.errors import OrchestrationNotFound
from orchestrations.spec import pins, references, step_reads
from orchestrations.spec.graph import Graph
from orchestrations.spec.plan import Plan
from orchestrations.spec.scenario import Scenario
from orchestrations.spec.validate import validate
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import issues_in

_NOT_IN_XML = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Result:
    suite: str
    name: str
    path: Path
    verdict: str  # `passed`, or else the element that JUnit has for it: `failure`, `error` or `skipped`
    lines: list[str] = field(default_factory=list)
    took_s: float = 0


def test(folder: Path, junit: Path | None, say: Callable[[str], None]) -> int:
    try:
        results = results_of(folder)
    except Mistakes as mistakes:
        if junit:  # or CI would show an earlier run's
            _write_junit(junit, [Result("files", "The files can be read", folder, "error", list(mistakes.args))])
        raise
    words = {"passed": "passed", "failure": "FAILED", "error": "MISTAKE", "skipped": "expects nothing"}
    for result in results:
        say(f"{words[result.verdict]}: {result.suite}: {result.name}")
        for line in result.lines:
            say(f"  {line}")
    verdicts = [result.verdict for result in results]
    counts = {"passed": "passed", "failure": "failed", "error": "with mistakes", "skipped": "expecting nothing"}
    summary = ", ".join(f"{verdicts.count(each)} {word}" for each, word in counts.items() if each in verdicts)
    say(f"Scenarios: {summary}." if results else "The definitions are valid. There is no scenario.")
    if junit:
        _write_junit(junit, results)
    return 2 if "error" in verdicts else int("failure" in verdicts)


def results_of(folder: Path) -> list[Result]:
    if not (files := list(read_folder(folder).values())):
        raise Mistakes(f"{folder} has no YAML or JSON file in `orchestrations`, `workflows` or `scenarios`.")
    workflows = {file.id: file.definition for file in files if isinstance(file.definition, Workflow)}
    plans = {
        file.id: _plan(file.id, file.definition, workflows) for file in files if isinstance(file.definition, Graph)
    }
    for kind in ("workflows", "orchestrations", "scenarios"):  # each needs those before it to be sound
        if mistakes := [line for file in files if file.kind == kind for line in _mistakes(file, plans)]:
            raise Mistakes(*mistakes)

    def plan_for(orchestration_id: str) -> Plan:
        if orchestration_id not in plans:
            raise OrchestrationNotFound(f"There is no orchestration `{orchestration_id}` in this folder.")
        return plans[orchestration_id]

    stages = {name: Stage.of(plan, plan_for) for name, plan in plans.items()}
    return [_result(file, file.definition, stages) for file in files if isinstance(file.definition, Scenario)]


def _plan(name: str, graph: Graph, workflows: dict[str, Workflow]) -> Plan:
    named = {node.automation_id for node in graph.workflow_nodes}
    used = {automation_id: workflow for automation_id, workflow in workflows.items() if automation_id in named}
    return Plan(name, 0, pins.pinned(graph, used), used)


def _mistakes(file: File, plans: dict[str, Plan]) -> Iterator[str]:
    """Finds what a server would refuse in any workspace. Teams are taken to exist."""
    if isinstance(file.definition, Workflow):
        yield from map(file.says, issues_in(file.definition))
    elif isinstance(file.definition, Graph):
        graph, used = plans[file.id].graph, plans[file.id].workflows
        teams = references.names(references.in_graph(graph, used), "team")
        yield from map(file.says, [*validate(graph, used, teams), *step_reads.in_graph(graph, used)])
    elif (owner := file.id.partition("/")[0]) not in plans:
        yield f"{file.at(['orchestration_id'])}: `orchestration_id`: there is no orchestration `{owner}` in the folder."


def _result(file: File, scenario: Scenario, stages: dict[str, Stage]) -> Result:
    (owner, _, scenario_id), began_s = file.id.partition("/"), time.monotonic()
    failures = judging.failures_of(stages[owner], scenario)
    if any(failure.is_mistake for failure in failures):
        verdict = "error"
    else:
        verdict = "failure" if failures else "passed" if scenario.expects_something else "skipped"
    lines = [f"{file.at(failure.field)}: {_named(failure.field)}{failure.sentence}" for failure in failures]
    return Result(owner, scenario.name or scenario_id, file.path, verdict, lines, time.monotonic() - began_s)


def _named(place: tuple[str | int, ...]) -> str:
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    return f"`{name}`: " if name else ""


def _write_junit(path: Path, results: list[Result]) -> None:
    root = ET.Element("testsuites", _counts(results))
    for name in dict.fromkeys(result.suite for result in results):
        own = [result for result in results if result.suite == name]
        suite = ET.SubElement(root, "testsuite", _counts(own), name=name)
        for result in own:
            about = {"classname": name, "name": result.name, "file": str(result.path), "time": f"{result.took_s:.3f}"}
            case = ET.SubElement(suite, "testcase", about)
            if result.verdict != "passed":
                message = result.lines[0] if result.lines else "It expects nothing."
                ET.SubElement(case, result.verdict, message=message).text = "\n".join(result.lines)
    ET.indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = _NOT_IN_XML.sub("\ufffd", ET.tostring(root, "unicode"))
    path.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")


def _counts(results: list[Result]) -> dict[str, str]:
    verdicts = [result.verdict for result in results]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    return {
        "tests": str(len(results)),
        **{name: str(verdicts.count(verdict)) for name, verdict in counts.items()},
        "time": f"{sum(result.took_s for result in results):.3f}",
    }

"""The commands `pull`, `diff`, `apply` and `test`."""

import argparse
import io
import json
import os
import sys
from pathlib import Path
from urllib.parse import quote

import httpx
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, walk_tree

from console.folders import testing
from console.folders.reading import File, Mistakes, read_folder
from orchestrations.editing import names
from orchestrations.spec import filed
from orchestrations.spec.calendar import moment_at
from orchestrations.spec.documents import Json
from orchestrations.spec.durations import format_duration
from orchestrations.spec.filed import Kind
from orchestrations.spec.issues import Issue

PULLED = ".outlast-pulled.json"  # the digest of each definition as it was last pulled or applied
TIMEOUT_S = 60


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("outlast", description="The server is named by OUTLAST_URL and OUTLAST_TOKEN.")
    commands = parser.add_subparsers(dest="command", required=True)
    abouts = {
        "pull": "Writes the server's definitions to a folder.",
        "diff": "Says what apply would change, and exits with 1 if that is anything.",
        "apply": "Makes the server's definitions what the folder says, all or none.",
    }
    for name, about in abouts.items():
        command = commands.add_parser(name, help=about, description=about)
        command.add_argument("folder", type=Path, nargs="?", default=Path())
        command.add_argument("--force", action="store_true", help="overwrite what was edited on the other side")
        if name != "pull":
            command.add_argument(
                "--publish", action="store_true", help="also publish what differs from its live version"
            )
            command.add_argument("--override-reason", metavar="WHY", help="publish even if a scenario fails")
    about = "Plays a folder's scenarios with no server. Exits with 1 if one fails, and with 2 if a file has a mistake."
    command = commands.add_parser("test", help=about, description=about)
    command.add_argument("folder", type=Path, nargs="?", default=Path())
    command.add_argument("--junit", type=Path, metavar="FILE", help="also write the results there as JUnit XML")
    given = parser.parse_args(arguments)
    try:
        if given.command == "pull":
            return pull(given.folder, force=given.force)
        if given.command == "test":
            return testing.test(given.folder, given.junit, _say)
        options = {"force": given.force, "publish": given.publish, "override_reason": given.override_reason}
        return apply(given.folder, options, dry_run=given.command == "diff")
    except (Mistakes, OSError) as error:
        print(*error.args if isinstance(error, Mistakes) else [error], sep="\n", file=sys.stderr)  # noqa: T201
        return 2


def _say(line: str) -> None:
    print(line)  # noqa: T201


def _ask(method: str, path: str, body: Json = None) -> Json:
    url, token = os.environ.get("OUTLAST_URL"), os.environ.get("OUTLAST_TOKEN")
    if not (url and token):
        raise Mistakes("Set OUTLAST_URL and OUTLAST_TOKEN.")
    headers = {"Authorization": f"Bearer {token.strip()}"}
    try:
        response = httpx.request(method, f"{url.rstrip('/')}/api{path}", json=body, headers=headers, timeout=TIMEOUT_S)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Mistakes(f"{url} did not answer: {error}. It is safe to run this again.") from None
    if not response.headers.get("Content-Type", "").startswith("application/json"):
        raise Mistakes(f"{url} answered {response.status_code}, and not as Outlast does.")
    if not response.is_success and "problems" not in response.json():
        raise Mistakes(f"{url} answered {response.status_code}: {response.json().get('detail')}")
    return response.json()


def _pulled(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / PULLED).read_bytes())) if (folder / PULLED).exists() else {}
    except (ValueError, TypeError):
        raise Mistakes(f"{folder / PULLED}:1: It cannot be read. Delete it, and pull again.") from None


def _write_json(path: Path, document: Json) -> None:
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def pull(folder: Path, *, force: bool) -> int:
    """Writes the server's definitions to a folder. A file whose definition has not changed keeps its comments."""
    files, pulled, served = read_folder(folder), _pulled(folder), _ask("GET", "/definitions")
    writing: list[tuple[Kind, str, Json]] = []
    clashes = []
    for kind in filed.SHAPES:
        for document in served[kind]:
            name = filed.name_in(document, kind)
            key, theirs = f"{kind}/{name}", filed.digest_of(filed.SHAPES[kind].stored(document), name)
            file = files.get(key)
            if file is None or (file.digest != theirs and (force or file.digest == pulled.get(key))):
                writing.append((kind, name, document))
            elif theirs not in (file.digest, pulled.get(key)):
                clashes.append(f"{file.path}:1: Both it and the server's have changed. `--force` takes the server's.")
            pulled[key] = theirs
    if clashes:
        raise Mistakes(*clashes)
    for kind, shape in filed.SHAPES.items():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        _write_json(folder / f"{kind}.schema.json", _with_durations(shape.model_json_schema()))
    for kind, name, document in writing:
        _say(f"wrote {_write(folder, kind, name, document, files.get(f'{kind}/{name}'))}")
    for name in served["tied_scenarios"]:
        _say(f"left the scenario {name} on the server: it holds the words of a case, until an admin unties it")
    _write_json(folder / PULLED, dict(sorted(pulled.items())))
    return 0


def _with_durations(schema: Json, name: str = "") -> Json:
    if isinstance(schema, list):
        return [_with_durations(item, name) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if name.endswith("_ms") and schema.get("type") == "integer":
        return schema | {"type": ["integer", "string"]}
    return {key: _with_durations(item, name if key == "anyOf" else key) for key, item in schema.items()}


def _write(folder: Path, kind: Kind, name: str, document: Json, file: File | None) -> Path:
    *above, stem = (quote(part.lower(), safe="").lstrip(".")[:100] or "_" for part in name.split("/"))
    if file is None:
        (home := folder.joinpath(kind, *above)).mkdir(exist_ok=True)
        path = home / f"{names.unused(stem, {path.stem.lower() for path in home.iterdir()}, '-')}.yaml"
    else:
        path = file.path
    if kind == "scenarios":
        _write_times_as_text(document)
    if path.suffix.lower() == ".json":
        _write_json(path, document)
        return path
    yaml, text = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    walk_tree(document, {"": _styled})
    yaml.dump(document, text)
    schema = Path(os.path.relpath(folder / f"{kind}.schema.json", path.parent)).as_posix()
    path.write_text(f"# yaml-language-server: $schema={schema}\n{text.getvalue()}", encoding="utf-8")
    return path


def _write_times_as_text(scenario: Json) -> None:
    moment = moment_at(scenario.get("start_at_ms", 0))
    if "start_at_ms" in scenario:
        scenario["start_at_ms"] = moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    holders = [scenario, *scenario.get("script", ())]
    for holder in holders + [answer for each in holders for answer in each.get("stand_ins", {}).values()]:
        for field in holder.keys() & {"length_ms", "after_ms", "for_ms"}:
            holder[field] = format_duration(holder[field])


def _styled(text: str) -> str:
    """Writes lines as lines where a block can hold them as they are, and escapes whatever cannot be seen."""
    if text.isprintable():
        return text
    is_plain = text.replace("\n", "").isprintable() and not text[0].isspace()
    return LiteralScalarString(text) if is_plain else DoubleQuotedScalarString(text)


def apply(folder: Path, options: dict[str, Json], *, dry_run: bool) -> int:
    if not (files := read_folder(folder)):
        raise Mistakes(f"{folder} has no YAML or JSON file in `orchestrations`, `workflows` or `scenarios`.")
    body: dict[str, Json] = {"pulled": _pulled(folder), "dry_run": dry_run, **options}
    for file in files.values():
        owner, _, name = file.id.rpartition("/")
        holder = body.setdefault(file.kind, {})
        (holder.setdefault(owner, {}) if owner else holder)[name] = filed.document_of(file.definition, file.id)
    answer = _ask("POST", "/definitions/apply", body)
    if problems := answer.get("problems"):
        raise Mistakes(*(files[f"{one['kind']}/{one['id']}"].says(Issue(**one["issue"])) for one in problems))
    for change in answer["changes"]:
        path = files[f"{change['kind']}/{change['id']}"].path
        _say(f"{path}: {'would be ' if dry_run else ''}{change['what']}")
        for line in "\n".join(change["details"]).splitlines():
            _say(f"  {line}")
    if not answer["changes"]:
        _say("Nothing differs.")
    elif not dry_run:
        _write_json(
            folder / PULLED, dict(sorted((body["pulled"] | {key: it.digest for key, it in files.items()}).items()))
        )
    return int(dry_run and bool(answer["changes"]))

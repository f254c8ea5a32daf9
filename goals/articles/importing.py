"""Imports files as articles. A file is known by its path, so importing it again updates its article.

Each file is a transaction of its own, so a bad one stops no other and a long import holds up no other writer.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath

from django.db import transaction

from goals.articles import converting, files, keeping
from goals.articles.keeping import InvalidArticle
from goals.articles.models import SOURCE_CHARS, Article
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

SHARED_WORDS = 0.7  # of a file and an article, for the one to be the other at a new path


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    reason: str


@dataclass(slots=True)
class Report:
    """Lists the paths of an import's files by what became of them."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return ", ".join(f"{len(paths):,} {word}" for word, paths in asdict(self).items() if paths)


def import_files(caller: Caller, found: Iterable[files.File], *, overwrite: bool = False) -> Report:
    """Imports what it can. An article that was edited since its import is replaced only with `overwrite`."""
    keeping.require(caller, Role.ADMIN)
    wanted, report = files.within_limits(found), Report()
    paths, taken = {str(file.path) for file in wanted}, set[str]()
    try:
        for file in wanted:
            path = str(file.path)
            try:
                if path in taken:
                    raise InvalidArticle("Another file of this import has the same path.")
                if len(path) > SOURCE_CHARS:
                    raise InvalidArticle(f"Its path is longer than {SOURCE_CHARS} characters.")
                taken.add(path)
                title, body = converting.article_in(file)
                with transaction.atomic():
                    caller.workspace.lock()
                    article = _article_for(caller, file.path, title, body, paths)
                    outcome = report.updated if article.pk else report.added
                    is_changed = _take(caller, article, path, (title, body), overwrite)
                (outcome if is_changed else report.unchanged).append(path)
            except InvalidArticle as refusal:
                report.skipped.append(Skipped(path[:SOURCE_CHARS], refusal.detail))
    finally:
        if report.added or report.updated:
            audit.record(caller.workspace, caller.actor.name, f"Imported articles: {report.summary}")
    return report


def _article_for(caller: Caller, path: PurePosixPath, title: str, body: str, paths: set[str]) -> Article:
    """Finds a file's article, also after its folder was renamed: by its name, its title and most of its words."""
    articles = Article.objects.of(caller.workspace).exclude(source="")
    known: Article | None = articles.filter(source=str(path)).first()
    if known:
        return known
    ours = set(body.split())
    for pk, source in articles.filter(title=title, source__endswith=path.name).values_list("pk", "source"):
        if source not in paths and PurePosixPath(source).name == path.name:
            moved: Article = articles.get(pk=pk)
            theirs = set(moved.body.split())
            if moved.source_digest == _digest(title, body) or len(ours & theirs) >= SHARED_WORDS * len(ours | theirs):
                return moved
    return Article(workspace=caller.workspace, article_id=keeping.new_id())


def _take(caller: Caller, article: Article, path: str, text: tuple[str, str], overwrite: bool) -> bool:
    """Brings an article up to date with its file, and says whether its text changed."""
    given, held, last_given = _digest(*text), _digest(article.title, article.body), article.source_digest
    article.source, article.source_digest = path, given
    if given == held or (given == last_given and not overwrite):
        article.save(update_fields=["source", "source_digest"])
        return False
    if article.pk and held != last_given and not overwrite:
        raise InvalidArticle(f"{article.updated_by} has edited its article since the last import, so that was kept.")
    keeping.store(article, *text, by=caller.actor.name)
    return True


def _digest(title: str, body: str) -> str:
    return hashlib.sha256(f"{title}\n{body}".encode()).hexdigest()

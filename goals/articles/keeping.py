"""Writes, changes and deletes articles. A change names the revision that it began from, so none is lost unseen."""

import re
import secrets

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Lower

from goals.articles import finding, indexing
from goals.articles.models import BODY_CHARS, TITLE_CHARS, Article
from orchestrations.clock import now_ms
from orchestrations.errors import Conflict, Forbidden, Invalid, NotFound
from orchestrations.spec.documents import storable
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Workspace

ARTICLES = 10_000  # in a workspace
_ID = re.compile(r"article-[a-z0-9-]{1,24}")


class InvalidArticle(Invalid):
    code = "invalid_article"


class ArticleForbidden(Forbidden):
    code = "article_forbidden"


class ArticleNotFound(NotFound):
    code = "article_not_found"


class ArticleConflict(Conflict):
    code = "article_conflict"

    def __init__(self, current: Article) -> None:
        super().__init__(f"{current.updated_by} has saved revision {current.revision} of this article. Read it first.")
        self.current = current


def new_id() -> str:
    return f"article-{secrets.token_hex(10)}"


def all_of(workspace: Workspace) -> QuerySet[Article]:
    found: QuerySet[Article] = Article.objects.of(workspace).defer("body").order_by(Lower("title"), "pk")
    return found


def get(workspace: Workspace, article_id: str) -> Article:
    if (article := finding.read(workspace.pk, article_id)) is None:
        raise ArticleNotFound("There is no such article. It may have been deleted.")
    return article


@transaction.atomic
def create(caller: Caller, title: str, body: str, article_id: str | None = None) -> Article:
    """Adds an article. The same text under the same id again adds nothing."""
    require(caller, Role.OPERATOR)
    if article_id is not None and not _ID.fullmatch(article_id):
        raise InvalidArticle("`article_id` must be `article-` and up to 24 small letters, digits and hyphens.")
    text = cleaned(title, body)
    caller.workspace.lock()
    if article_id and (existing := finding.read(caller.workspace.pk, article_id)):
        if (existing.title, existing.body) != text:
            raise ArticleConflict(existing)
        return existing
    article = Article(workspace=caller.workspace, article_id=article_id or new_id())
    store(article, *text, by=caller.actor.name)
    audit.record(caller.workspace, caller.actor.name, f"Wrote the article “{article.title}”")
    return article


@transaction.atomic
def change(caller: Caller, article_id: str, seen_revision: int, title: str | None, body: str | None) -> Article:
    """Changes what is given, unless someone has saved another text since `seen_revision`."""
    require(caller, Role.OPERATOR)
    caller.workspace.lock()
    article = get(caller.workspace, article_id)
    text = cleaned(article.title if title is None else title, article.body if body is None else body)
    if text == (article.title, article.body):
        return article
    if article.revision != seen_revision:
        raise ArticleConflict(article)
    store(article, *text, by=caller.actor.name)
    audit.record(caller.workspace, caller.actor.name, f"Changed the article “{article.title}”")
    return article


@transaction.atomic
def delete(caller: Caller, article_id: str) -> None:
    require(caller, Role.ADMIN)
    caller.workspace.lock()
    article = get(caller.workspace, article_id)
    article.delete()
    audit.record(caller.workspace, caller.actor.name, f"Deleted the article “{article.title}”")


def require(caller: Caller, role: Role) -> None:
    if not caller.actor.at_least(role):
        raise ArticleForbidden(f"This needs the role {role}.")


def cleaned(title: str, body: str) -> tuple[str, str]:
    """Returns a title and a body as they are stored, or says what is wrong with them."""
    title, body = " ".join(storable(title).split()), re.sub(r"\r\n?", "\n", storable(body)).rstrip().lstrip("\n")
    if not title or not body:
        raise InvalidArticle(f"An article needs a {'text' if title else 'title'}.")
    for name, value, limit in (("title", title, TITLE_CHARS), ("text", body, BODY_CHARS)):
        if len(value) > limit:
            raise InvalidArticle(f"The {name} has {len(value):,} characters, and the limit is {limit:,}.")
    return title, body


def store(article: Article, title: str, body: str, *, by: str) -> None:
    """Saves and indexes a cleaned text as the article's next revision. The caller holds the lock."""
    if article.pk:
        article.revision += 1
    elif Article.objects.filter(workspace=article.workspace_id).count() >= ARTICLES:
        raise InvalidArticle(f"A workspace can hold {ARTICLES:,} articles, and this one is full.")
    article.title, article.body, article.updated_at_ms, article.updated_by = title, body, now_ms(), by
    article.save()
    indexing.index(article)

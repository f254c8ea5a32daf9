from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.article_uploads import uploaded
from console.pages.paging import page_of
from console.pages.responses import back_to, refused_form
from goals.articles import files, finding, importing, keeping, markdown
from goals.articles.models import BODY_CHARS, TITLE_CHARS, Article
from orchestrations import limits
from orchestrations.tenancy.actor import Role

HITS_LISTED = 20
HITS_IN_THE_COMPOSER = 8


class ArticleForm(forms.Form):
    article_id = forms.CharField()
    revision = forms.IntegerField(min_value=0)  # 0 before the first save
    title = forms.CharField(required=False)
    body = forms.CharField(required=False, strip=False)


@signed_in()
def index(request: PageRequest) -> HttpResponse:
    workspace, query = request.caller.workspace, request.GET.get("q", "").strip()
    context = {
        "query": query,
        "hits": finding.search(workspace.pk, query, HITS_LISTED),
        "page": None if query else page_of(request, keeping.all_of(workspace)),
        "upload": {"suffixes": ",".join(files.SUFFIXES), "file_bytes": files.FILE_BYTES, "bytes": limits.UPLOAD_BYTES},
    }
    return render(request, "articles/list.html", context | _rights(request))


@signed_in()
def read(request: PageRequest, article_id: str) -> HttpResponse:
    article = keeping.get(request.caller.workspace, article_id)
    return render(request, "articles/article.html", _shown(article) | _rights(request))


@signed_in(Role.OPERATOR)
def write(request: PageRequest, article_id: str = "") -> HttpResponse:
    if request.method == "POST":
        return _save(request, article_id)
    article = (
        keeping.get(request.caller.workspace, article_id)
        if article_id
        else Article(article_id=keeping.new_id(), revision=0)
    )
    return render(request, "articles/editor.html", _shown(article) | {"title_chars": TITLE_CHARS})


@require_POST
@signed_in(Role.OPERATOR)
def preview(request: PageRequest) -> HttpResponse:
    return HttpResponse(markdown.html_of(request.POST.get("body", "")[:BODY_CHARS]))


@require_POST
@signed_in(Role.ADMIN)
def delete(request: PageRequest, article_id: str) -> HttpResponse:
    keeping.delete(request.caller, article_id)
    return back_to(request, "articles", "The article is deleted")


@require_POST
@signed_in(Role.ADMIN)
def import_files(request: PageRequest) -> HttpResponse:
    report = importing.import_files(request.caller, uploaded(request), overwrite="overwrite" in request.POST)
    return render(request, "articles/imported.html", {"report": report})


@signed_in()
def find(request: PageRequest) -> HttpResponse:
    workspace, query = request.caller.workspace, request.GET.get("q", "").strip()
    hits = finding.search(workspace.pk, query, HITS_IN_THE_COMPOSER)
    context = {"query": query, "hits": hits, "has_articles": keeping.all_of(workspace).exists()}
    return render(request, "articles/finder.html#hits", context)


@signed_in()
def quote(request: PageRequest, article_id: str) -> HttpResponse:
    article = keeping.get(request.caller.workspace, article_id)
    text = markdown.text_of(article.body, with_addresses=True)
    return render(request, "articles/finder.html#reading", _shown(article) | {"text": text})


def _save(request: PageRequest, article_id: str) -> HttpResponse:
    form = ArticleForm(request.POST)
    if article_id:
        keeping.get(request.caller.workspace, article_id)
    if not form.is_valid():
        return refused_form(form)
    given = form.cleaned_data
    article_id, title, body = article_id or given["article_id"], given["title"], given["body"]
    try:
        if given["revision"]:
            keeping.change(request.caller, article_id, given["revision"], title, body)
        else:
            keeping.create(request.caller, title, body, article_id)
    except keeping.ArticleConflict as conflict:
        return render(request, "articles/conflict.html", {"article": conflict.current}, status=409)
    return back_to(request, "article", "Saved", article_id)


def _shown(article: Article) -> dict[str, object]:
    return {"article": article, "html": markdown.html_of(article.body)}


def _rights(request: PageRequest) -> dict[str, object]:
    actor = request.caller.actor
    return {"may_write": actor.at_least(Role.OPERATOR), "is_admin": actor.at_least(Role.ADMIN)}

"""Full-text search over cases: FTS5 on SQLite, a GIN index of text-search vectors on PostgreSQL.

Text is cut into terms here, so both find the same cases, and nothing typed reaches a query language. A term runs from
the start of a word to the next space, with `_` for punctuation, and a search looks for terms by their beginning:
`acme/shop#12` gives `acme_shop_12`, `shop_12` and `12`. In a key or a subject a term starts at every character.
Scripts that put no spaces between words are cut into overlapping pairs.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from anyascii import anyascii
from django.db.models import BooleanField, F, Func, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from goals import models
from goals.kernel.case_state import Details, Message
from goals.mail import addresses
from goals.store.rows import Columns

TEXT_CHARS = 100_000  # of one message
TERM_CHARS = 48
TERMS_BYTES = 400_000  # PostgreSQL refuses a vector of 1 MiB
QUERY_CHARS = 1_000
QUERY_WORDS = 16
RECENT_CASES = 2_000
SEQ_BITS = 31  # a row's id is its case's, then its message's `seq`, so the index alone names the case

# Thai, Lao, Myanmar, Khmer, Japanese, Chinese and Korean.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)
# `\w` leaves out the vowel signs of Indic scripts.
_WORD = f"(?:[^\\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_WORDS = re.compile(_WORD)
_PIECES = re.compile(f"([{UNSPACED}]+)|([^\\s{UNSPACED}]+)")
_ACCENTS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d]")
# Latin letters that are more than a plain one with an accent: ł, ø, đ, æ, þ, ı.
_PLAIN_LETTERS = {
    code: plain
    for code in (*range(0xC0, 0x2B0), *range(0x1E00, 0x1F00))
    if chr(code).isalpha() and (plain := anyascii(chr(code)).lower()).isalpha()
}


def heading_row(workspace_pk: int, case_pk: int, details: Details) -> Columns:
    return key_and_subject_row(workspace_pk, case_pk, details.key, details.subject)


def key_and_subject_row(workspace_pk: int, case_pk: int, key: str, subject: str | None) -> Columns:
    return _row(workspace_pk, case_pk, 0, terms_in(f"{key} {subject or ''}", inside_words=True))


def message_row(workspace_pk: int, case_pk: int, message: Message) -> Columns:
    said = [*_names_of_author(message), *(file.name for file in message.attachments), message.text[:TEXT_CHARS]]
    return _row(workspace_pk, case_pk, message.seq, terms_in(" ".join(said)))


def _names_of_author(message: Message) -> list[str]:
    """Returns the author, with an international domain in both its spellings, and the name on their mail."""
    author = message.author or ""
    names = [author, *sorted(addresses.spellings(author))] if "xn--" in author or not author.isascii() else [author]
    match message.payload:
        case {"mail": {"name": str(name)}}:
            names.append(name[:QUERY_CHARS])
    return names


def newest_matching(
    rows: QuerySet[models.Case],
    workspace_pk: int,
    typed: str,
    limit: int,
    *,
    in_notes: bool = True,
    are_few: bool = False,
) -> list[int]:
    """Returns the keys of the cases that hold each word: in the key, the subject, an author, a file's name or a text.

    A look-up costs as much as it finds. So recent cases are tried first, which is enough for a word that most have.
    Where the cases to choose from are few, their own terms are read instead.
    """
    typed, keys = typed.strip()[:QUERY_CHARS], rows.order_by("-pk").values_list("pk", flat=True)
    words = [[f"{workspace_pk}_{term}" for term in terms] for terms in dict.fromkeys(sought_in(typed))][:QUERY_WORDS]
    if not words:  # signs alone, which no term holds
        return list(keys.filter(Q(key__contains=typed) | Q(subject__contains=typed))[:limit])
    if are_few and in_notes:
        return list(keys.filter(*map(_has_row_with, words))[:limit])
    newest, found = keys.first() or 0, list[int]()
    for span in (range(max(0, newest - RECENT_CASES), newest + 1), range(newest - RECENT_CASES)):
        if len(found) < limit:
            found += keys.filter(*(_Holds(beginnings, span, in_notes) for beginnings in words))[: limit - len(found)]
    return found


def _has_row_with(beginnings: list[str]) -> IsNull:
    held = [Q(terms__startswith=term) | Q(terms__contains=f" {term}") for term in beginnings]
    return IsNull(Subquery(models.SearchText.objects.filter(*held, case=OuterRef("pk")).values("pk")[:1]), False)


def _row(workspace_pk: int, case_pk: int, seq: int, terms: Iterable[str]) -> Columns:
    return {"id": case_pk << SEQ_BITS | seq, "case_id": case_pk, "terms": indexed(workspace_pk, terms)}


def indexed(workspace_pk: int, terms: Iterable[str]) -> str:
    """Writes terms as an index holds them. Each begins with its workspace, so a search never walks another's."""
    text = " ".join(f"{workspace_pk}_{term}" for term in dict.fromkeys(terms))
    return text.encode()[:TERMS_BYTES].decode(errors="ignore").rstrip()


def condition(vendor: str, index: str, beginnings: Iterable[str]) -> tuple[str, str]:
    """Returns the SQL, and its parameter, that tests whether a row has terms that begin with all of these."""
    if vendor == "sqlite":
        return f"{index} MATCH %s", " AND ".join(f'"{term}"*' for term in beginnings)
    vector = "array_to_tsvector(string_to_array(terms, ' '))"
    return f"{vector} @@ %s::tsquery", " & ".join(f"'{term}':*" for term in beginnings)


def _pieces(text: str) -> list[tuple[str, str]]:
    """Cuts text, without case and accents, into runs of a script without spaces and runs of anything but spaces."""
    return _PIECES.findall(plain_letters(text))


def plain_letters(text: str) -> str:
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", plain)


def terms_in(text: str, *, inside_words: bool = False) -> Iterator[str]:
    for unspaced, spaced in _pieces(text):
        if unspaced:
            yield from (unspaced[start : start + 2] for start in range(len(unspaced)))
        else:
            yield from _tails(spaced, inside_words=inside_words)


def _tails(piece: str, *, inside_words: bool = False) -> list[str]:
    words = _WORDS.findall(piece)
    joined = "_".join(words)
    if inside_words:
        return [joined[start : start + TERM_CHARS] for start, letter in enumerate(joined) if letter != "_"]
    tails, start = [], 0
    for word in words:
        tails.append(joined[start : start + TERM_CHARS])
        start += len(word) + 1
    return tails


def sought_in(typed: str) -> Iterator[tuple[str, ...]]:
    """Yields, for each word, the beginnings of the terms that one row must hold."""
    for unspaced, spaced in _pieces(typed):
        if unspaced:
            yield tuple(unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1)))
        elif tails := tuple(_tails(spaced)):
            yield tails if len(tails[0]) == TERM_CHARS else tails[:1]


class _Holds(Func):
    """Tests whether a case is in the span, and one of its rows has terms that begin with all of these."""

    output_field = BooleanField()

    def __init__(self, beginnings: list[str], span: range, in_notes: bool) -> None:
        super().__init__(F("pk"))
        self.beginnings, self.ids = beginnings, [span.start << SEQ_BITS, span.stop << SEQ_BITS]
        self.in_notes = in_notes

    def _unless_a_note(self, row_id: str) -> str:
        place = f"said.case_id = ({row_id} >> {SEQ_BITS}) AND said.seq = ({row_id} & {2**SEQ_BITS - 1})"
        return (
            ""
            if self.in_notes
            else f" AND NOT EXISTS (SELECT 1 FROM goals_message said WHERE {place} AND type = 'note')"
        )

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        case, _parameters = compiler.compile(self.source_expressions[0])
        holds, query = condition("sqlite", "goals_search", self.beginnings)
        found = f"SELECT rowid >> {SEQ_BITS} FROM goals_search WHERE {holds} AND rowid >= %s AND rowid < %s"
        found += self._unless_a_note("goals_search.rowid")
        return f"{case} IN ({found})", [query, *self.ids]

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        """Collects the cases in an array, so that the planner cannot choose to try every case in turn."""
        case, _parameters = compiler.compile(self.source_expressions[0])
        holds, query = condition("postgresql", "goals_search", self.beginnings)
        found = f"SELECT case_id FROM goals_searchtext WHERE {holds} AND id >= %s AND id < %s"
        found += self._unless_a_note("goals_searchtext.id")
        return f"{case} = ANY(ARRAY({found}))", [query, *self.ids]

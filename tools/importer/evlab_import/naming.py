"""Names for routes and calls that carry nobody's id."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache
from itertools import pairwise
from urllib.parse import urlsplit

ID = "{id}"
_LONGEST_NAME = 40
_MOST_SIBLINGS = 20
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z_.-]{0,31}|[A-Za-z]{1,10}\d{1,2}")
_HEX = re.compile(r"[0-9a-f-]{12,}", re.I)
_PEOPLE = re.compile(
    r"(user|account|customer|member|profile|owner|tenant|token|session|person|patient|employee|author"
    r"|student|client|contact|(by-?|user)?name|email)s?|people|u",
    re.I,
)
_HOST = re.compile(r"[a-z0-9.-]+\.([a-z]{2}|com|net|org|dev|app|cloud|corp|internal|lan|local|svc)")
_RPC = re.compile(r"/?(?:[a-z]\w*\.)*([A-Z][A-Za-z]*)/([A-Z][A-Za-z]*\d?)")
_NOT_A_PERSON = re.compile(r"me|self|login|logout|search|new|register|current|list", re.I)


def _is_id(segment: str, before: str) -> bool:
    names_someone = _PEOPLE.fullmatch(before) and not _NOT_A_PERSON.fullmatch(segment)
    is_host = segment.count(".") > 1 and _HOST.fullmatch(segment)
    is_value = not _PLAIN_WORD.fullmatch(segment) or _HEX.fullmatch(segment)
    return bool(names_someone or is_host or is_value)


@lru_cache(maxsize=10_000)
def fold_path(target: str, words: frozenset[tuple[str, str]] = frozenset()) -> str:
    """`https://host/users/17?x=1` becomes `/users/{id}`. `words` are known to be no ids, each with
    the segment before it."""
    try:
        segments = [each.partition(";")[0] for each in urlsplit(target).path.split("/") if each]
    except ValueError:
        return "/"
    pairs = zip(segments, ["", *segments], strict=False)
    return "/" + "/".join(ID if pair not in words and _is_id(*pair) else pair[0] for pair in pairs)


@lru_cache(maxsize=10_000)
def fold_template(route: str) -> str:
    """A framework's own route needs only its parameters spelt alike."""
    segments = [each for each in route.partition("?")[0].split("/") if each]
    return "/" + "/".join(ID if each[0] in "{:<*" or each.isdigit() else each for each in segments)


def words_of(routes: Iterable[str]) -> frozenset[tuple[str, str]]:
    pairs = (pairwise(route.split("/")) for route in routes)
    return frozenset((word, before) for each in pairs for before, word in each)


def fold_crowds(paths: Counter[str]) -> dict[str, str]:
    """Folds the rare ones among very many siblings, such as names and slugs."""
    folded = {path: path.split("/") for path in paths}
    for depth in range(1, min(12, max(map(len, folded.values()), default=0))):
        siblings: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        deep = [(path, parts) for path, parts in folded.items() if len(parts) > depth]
        for path, parts in deep:
            siblings[tuple(parts[:depth])][parts[depth]] += paths[path]
        totals = {prefix: counts.total() for prefix, counts in siblings.items()}
        for _, parts in deep:
            prefix = tuple(parts[:depth])
            counts = siblings[prefix]
            is_crowd = len(counts) > _MOST_SIBLINGS * (10 if depth == 1 else 1)
            if is_crowd and counts[parts[depth]] * _MOST_SIBLINGS < totals[prefix]:
                parts[depth] = ID
    return {path: "/".join(parts) for path, parts in folded.items()}


@lru_cache(maxsize=10_000)
def fold_words(text: str) -> str:
    """A span's name without whatever looks like a value."""
    if rpc := _RPC.fullmatch(text):
        return f"/{rpc[1]}/{rpc[2]}"
    text = re.sub(r"\w+://[^/\s]*", "", text)
    words = re.split(r"[\s:=]+", re.split(r"""['"(?]""", text)[0])[:4]
    return " ".join(fold_path(word) if "/" in word else word for word in words if _is_word(word))


def _is_word(word: str) -> bool:
    is_plain = all(map(_PLAIN_WORD.fullmatch, word.split(".")))
    return "/" in word or (is_plain and not _HOST.fullmatch(word))


def name_of(*parts: str) -> str:
    plain = unicodedata.normalize("NFKD", " ".join(parts)).encode("ascii", "ignore").decode()
    name = "-".join(re.findall(r"[A-Za-z0-9_]+", plain))[:_LONGEST_NAME].strip("-")
    return name if name[:1].isalpha() else f"x{name}"


def unique(name: str, taken: Container[str]) -> str:
    number = 1
    while (candidate := f"{name}-{number}" if number > 1 else name) in taken:
        number += 1
    return candidate


def relaxed(name: str) -> str:
    """As Spring compares names."""
    return re.sub(r"[-_]", "", name).lower()

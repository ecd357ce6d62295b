"""Names for routes and calls that carry nobody's id."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache
from itertools import pairwise
from urllib.parse import urlsplit

ID = "{id}"
METHODS = ("GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS")
# A word that fewer requests share may be somebody's.
FEWEST_TO_SHARE = 5
_LONGEST_NAME = 60
_MOST_SIBLINGS = 20
_MOST_CAPITALS = 3
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z_.-]{0,31}|[A-Za-z]{1,10}\d{1,2}")
_WORD_OF_A_ROUTE = re.compile(r"[\w.-]{0,64}")
_HEX = re.compile(r"[0-9a-f-]{12,}", re.I)
_PEOPLE = re.compile(
    r"(user|account|customer|member|profile|owner|tenant|token|session|person|patient|employee|author"
    r"|student|client|contact|(by-?|user)?name|email)s?|people|u",
    re.I,
)
_HOST = re.compile(r"[a-z0-9.-]+\.([a-z]{2}|com|net|org|dev|app|cloud|corp|internal|lan|local|svc)")
RPC = re.compile(r"/?(?:[a-z]\w*\.)*([A-Z][A-Za-z]*)/([A-Z][A-Za-z]*\d?)")
_NOT_A_PERSON = re.compile(r"me|self|login|logout|search|new|register|current|list", re.I)
_GROUP = re.compile(r"\((?:[^()]|\([^()]*\))*\)[?*+]?|\[[^\]]*\][?*+]?|\\[dw][*+]?|\.[*+]")
_PARAMETER = re.compile(r"\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}|<[^<>]*>")
_CONVENTION = re.compile(r"\{(?:area|controller|action)\b[^=}]*(?:=(\w+))?\}")


def _is_plain(word: str) -> bool:
    """A token of letters alone shows by its capitals."""
    is_mixed = not word.isupper() and sum(map(str.isupper, word)) > _MOST_CAPITALS
    return bool(_PLAIN_WORD.fullmatch(word)) and not is_mixed and not _HEX.fullmatch(word)


def _is_id(segment: str, before: str) -> bool:
    names_someone = _PEOPLE.fullmatch(before) and not _NOT_A_PERSON.fullmatch(segment)
    is_host = segment.count(".") > 1 and _HOST.fullmatch(segment)
    return bool(names_someone or is_host or not _is_plain(segment))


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


def _is_literal(segment: str) -> bool:
    word = segment.replace(ID, "")
    is_a_value = re.search(r"\d{3}|\d\D+\d\D+\d", word) or _HEX.fullmatch(word) or word.isdigit()
    return segment[0] not in "{:*" and not is_a_value and bool(_WORD_OF_A_ROUTE.fullmatch(word))


@lru_cache(maxsize=10_000)
def fold_template(route: str) -> str:
    """A framework's own route, which may be a regular expression, with its parameters spelt
    alike."""
    route = _PARAMETER.sub(ID, _GROUP.sub(ID, route[:300]))
    route = re.sub(r"\\Z|[\^$\\]|(?<=/)\?(?!\w)", "", route).partition("?")[0]
    return "/" + "/".join(each if _is_literal(each) else ID for each in route.split("/") if each)


def by_convention(route: str, target: str) -> str:
    """ASP.NET's `{controller=Home}/{action=Index}/{id?}` is many routes, which the path tells
    apart."""
    asked, segments = fold_path(target).split("/")[1:], []
    for place, segment in enumerate(route.strip("/").split("/")):
        given = asked[place] if place < len(asked) else ""
        if named := _CONVENTION.fullmatch(segment):
            segments.append(given or named[1] or "")
        elif given or not segment.endswith("?}"):
            segments.append(segment)
    return "/".join(segments)


def words_of(routes: Iterable[str]) -> frozenset[tuple[str, str]]:
    pairs = (pairwise(route.split("/")) for route in routes)
    return frozenset((word, before) for each in pairs for before, word in each)


def fold_rare_siblings(paths: Counter[str]) -> dict[str, str]:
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
            are_many = len(counts) > _MOST_SIBLINGS * (10 if depth == 1 else 1)
            if are_many and counts[parts[depth]] * _MOST_SIBLINGS < totals[prefix]:
                parts[depth] = ID
    return {path: "/".join(parts) for path, parts in folded.items()}


def shared_words(texts: Iterable[tuple[str, int]]) -> set[str]:
    """Of some paths or names, each with its number of requests."""
    counts = Counter[str]()
    for text, count in texts:
        for word in set(re.split("[/ ]", text)):
            counts[word] += count
    return {word for word, count in counts.items() if count >= FEWEST_TO_SHARE} | {""}


def without_rare_words(path: str, shared: Container[str], sure: int = 0) -> str:
    """The first `sure` segments stay in any case."""
    segments = enumerate(path.split("/"))
    return "/".join(each if place <= sure or each in shared else ID for place, each in segments)


@lru_cache(maxsize=10_000)
def fold_words(text: str) -> str:
    """A span's name without whatever looks like a value."""
    if rpc := RPC.fullmatch(text):
        return f"/{rpc[1]}/{rpc[2]}"
    text = re.sub(r"\w+://[^/\s]*", "", text)
    words = re.split(r"[\s:=]+", re.split(r"""['"(?]""", text)[0])[:4]
    return " ".join(fold_path(word) if "/" in word else word for word in words if _is_word(word))


def _is_word(word: str) -> bool:
    return "/" in word or (all(map(_is_plain, word.split("."))) and not _HOST.fullmatch(word))


def shortened(name: str) -> str:
    """Two long names that begin alike stay apart."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def name_of(*parts: str) -> str:
    plain = unicodedata.normalize("NFKD", " ".join(parts)).encode("ascii", "ignore").decode()
    name = "-".join(re.findall(r"[A-Za-z0-9_]+", plain))
    return shortened(name if name[:1].isalpha() else f"x{name}")


def unique(name: str, taken: Container[str]) -> str:
    name, number = shortened(name), 1
    while (candidate := f"{name}-{number}" if number > 1 else name) in taken:
        number += 1
    return candidate


def relaxed(name: str) -> str:
    """As Spring compares names."""
    return re.sub(r"[-_]", "", name).lower()

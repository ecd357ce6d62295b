"""The name of each kind. It follows from what the kind stands for, and never from its traffic."""

from collections import defaultdict

from ..naming import RPC, name_of, relaxed, unique
from ..reading.labels import Label
from ..shown.profiles import Profiles, Work

_LONGEST_WITH_REPEATS = 40


def title_of(label: Label, is_request: bool) -> str:
    words = [label.method.lower() if label.method != "GET" else "", label.path or label.name]
    if label.is_query:
        words.append(label.peer)
    elif not is_request:
        words.insert(0, label.peer if label.role == "call" else label.service)
        rpc = RPC.fullmatch(label.path)
        if (
            rpc
            and relaxed(rpc[1]) == relaxed(words[0])
            and len(name_of(*words)) > _LONGEST_WITH_REPEATS
        ):
            words[-1] = rpc[2]
    return name_of(*words) if name_of(*words) != "x" else "root" if is_request else "remote"


def route_titles(routes: list[Label]) -> dict[Label, str]:
    """Where routes of several services look alike, each gets its service's name."""
    alike = defaultdict(set)
    for label in routes:
        alike[title_of(label, True)].add(label.service)
    titles: dict[Label, str] = {}
    for label in sorted(routes):
        title = title_of(label, True)
        if len(alike[title]) > 1:
            title = name_of(label.service, title)
        titles[label] = unique(title, titles.values())
    return titles


def work_titles(
    profiles: Profiles, routes: dict[Label, str], has_a_client: bool
) -> dict[Work, str]:
    """Of calls that look alike, that of the first route keeps the plain name. The others say whom
    they are for. Behind a client, a route's own work is named as a call to it."""
    titles: dict[Work, str] = {}
    taken = set(routes.values())
    first: dict[str, tuple[Label, Label, int]] = {}
    places = {
        work: profiles.places.get(work, (work.label, work.label, -1)) for work in profiles.by_work
    }
    for work in sorted(places, key=lambda each: (not each.is_request, places[each], each.label)):
        label, (route, caller, turn) = work.label, places[work]
        if work.is_request and label in routes and not (has_a_client and label.role == "server"):
            titles[work] = routes[label]
            continue
        title = title_of(label, work.is_request and label not in routes)
        is_elsewhere = (
            first.setdefault(title, places[work]) != places[work] or title in routes.values()
        )
        if is_elsewhere and not work.is_request:
            if caller.is_query:
                caller = route
            title = name_of(title, "for", title_of(caller, True), str(turn + 1) if turn else "")
        titles[work] = unique(title, taken)
        taken.add(titles[work])
    return titles

"""What each route and call does, over all the traces."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from statistics import fmean, pvariance

from ..naming import fold_rare_siblings
from ..reading.labels import Label
from .caches import is_a_hit
from .calls import Call, every_call
from .overlap import Overlap

# Spans that overlap by less are in sequence, and a shorter gap is no wait.
_SLACK_US = 100
_LEAST_WAIT_US = 1000
_MOST_PLACES = 3
_FEWEST_FOR_A_VARIANT = 20
# Of each route. That is twenty beyond its p99.9.
MOST_PROFILED = 20_000

# Calls side by side, each with whether its caller waits for it.
Stage = tuple[tuple[Label, bool], ...]
Shape = tuple[Stage, ...]


@dataclass
class Branch:
    """The runs of one shape. Counts are by the place in the shape."""

    runs: int = 0
    failures: int = 0
    own_us: list[int] = field(default_factory=list)
    counts: dict[tuple[int, Label], list[int]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class Profile:
    runs: int = 0
    own_us: list[int] = field(default_factory=list)
    network_us: list[int] = field(default_factory=list)  # kept apart where the server has a pool
    branches: dict[Shape, Branch] = field(default_factory=lambda: defaultdict(Branch))
    # Those that a call's failure ended, by that call.
    cut_short: dict[tuple[Label, Shape], Branch] = field(
        default_factory=lambda: defaultdict(Branch)
    )

    @property
    def failed_share(self) -> float:
        return 1 - sum(each.runs - each.failures for each in self.branches.values()) / max(
            1, self.runs
        )

    def ways(self) -> dict[Shape, Branch]:
        """A call that fails ends a run by itself. So a run that was cut short is a way of its own
        only if no whole run makes that call."""
        made = {label for shape in self.branches for stage in shape for label, _ in stage}
        own = {shape: each for (label, shape), each in self.cut_short.items() if label not in made}
        return own | self.branches


@dataclass(frozen=True)
class Work:
    """A route, or a call. Calls that look alike but take different times differ in `variant`."""

    label: Label
    is_request: bool = False
    variant: int = 0


def fold_labels(requests: list[Call], most: int) -> int:
    """Folds rare paths, and all but the `most` commonest routes and calls. Says how many."""
    seen = Counter(call.label for call in every_call(requests))
    paths: Counter[str] = Counter()
    for label, count in seen.items():
        paths[label.path] += count
    folded_paths = fold_rare_siblings(paths)
    better = {label: label._replace(path=folded_paths[label.path]) for label in seen}
    totals: Counter[Label] = Counter()
    for label, count in seen.items():
        totals[better[label]] += count
    rare = set(sorted(totals, key=lambda label: (-totals[label], label))[most:])
    for label, folded in better.items():
        if folded in rare:
            better[label] = folded._replace(
                method="", path="", name="other", peer="", host="", store=""
            )
    if any(label != folded for label, folded in better.items()):
        for call in every_call(requests):
            call.label = better[call.label]
    return len(rare)


def _stages(call: Call) -> list[list[Call]]:
    """Told by overlap, since parallel calls may start in any order."""
    stages: list[list[Call]] = []
    end = 0
    for child in call.children:
        if stages and child.start < end - min(_SLACK_US, child.duration // 2):
            stages[-1].append(child)
        else:
            stages.append([child])
        end = max(end, child.start + child.duration * child.is_awaited)
    return stages


class Profiles:
    """`connections` has each service that is modelled, with all its connections or 0."""

    def __init__(self, requests: list[Call], connections: dict[str, int]) -> None:
        self.by_work: dict[Work, Profile] = defaultdict(Profile)
        self.connections = connections
        self.waits: Counter[str] = Counter()
        # How often calls that overlap also followed one another.
        self.in_lanes: Counter[Label] = Counter()
        self.queries: dict[str, Overlap] = {}
        self.fatal: set[tuple[Label, Label]] = set()
        self.variants: dict[tuple[Label, Label, int], int] = {}
        # The first place at which each is called: by route, caller and turn.
        self.places: dict[Work, tuple[Label, Label, int]] = {}
        self._survey(requests)
        by_route: dict[Label, list[Call]] = defaultdict(list)
        for request in requests:
            by_route[request.label].append(request)
        for label, calls in sorted(by_route.items()):
            self.route = label
            work, kept = Work(label, is_request=True), min(len(calls), MOST_PROFILED)
            for index in range(kept):
                self._add(calls[index * len(calls) // kept], work)

    def work_of(self, parent: Label, label: Label, place: int) -> Work:
        return Work(label, variant=self.variants.get((parent, label, place), 0))

    def _survey(self, requests: list[Call]) -> None:
        queries: dict[str, list[tuple[int, int]]] = defaultdict(list)
        failures: dict[tuple[Label, Label], list[bool]] = defaultdict(list)
        durations: dict[tuple[Label, Label, int], list[int]] = defaultdict(list)
        for call in every_call(requests):
            previous: Label | None = None
            places: dict[Label, int] = {}
            for child in call.children:
                label = child.label
                if label != previous:
                    places[label] = min(places.get(label, -1) + 1, _MOST_PLACES - 1)
                previous = label
                durations[call.label, label, places[label]].append(child.duration - child.waited)
                if label.is_pooled:
                    queries[label.service].append((child.start + child.waited, child.end))
                if child.failed:
                    failures[call.label, label].append(call.failed)
        self.queries = {service: Overlap(spans) for service, spans in queries.items()}
        self.fatal = {pair for pair, followed in failures.items() if fmean(followed) >= 0.9}
        self._tell_variants(durations)

    def _tell_variants(self, durations: dict[tuple[Label, Label, int], list[int]]) -> None:
        means: dict[Label, list[float]] = defaultdict(list)
        for key in sorted(
            durations, key=lambda key: (len(durations[key]) < _FEWEST_FOR_A_VARIANT, key)
        ):
            samples, known = durations[key], means[key[1]]
            mean = fmean(samples)
            doubt = 4 * (pvariance(map(float, samples[:500])) * 2 / len(samples)) ** 0.5
            if key[1].part == "lookup":
                doubt = inf
            nearest = min(range(len(known)), key=lambda i: abs(known[i] - mean), default=None)
            if nearest is None or (
                len(samples) >= _FEWEST_FOR_A_VARIANT
                and abs(known[nearest] - mean) > max(doubt, 0.1 * mean)
            ):
                nearest = len(known)
                known.append(mean)
            self.variants[key] = nearest

    def _waited(self, query: Call, since: int) -> bool:
        """A wait for a connection shows as a gap before a query, while all of them are taken."""
        if query.waited:
            self.waits[query.label.service] += (
                query.label.is_pooled and query.waited > 5 * _LEAST_WAIT_US
            )
            return False
        if not query.label.is_pooled or query.start - since < _LEAST_WAIT_US:
            return False
        overlap = self.queries[query.label.service]
        size = self.connections.get(query.label.service) or max(overlap.most, 2)
        return size >= overlap.most and overlap.at(max(since, query.start - _LEAST_WAIT_US)) >= size

    def _add(self, call: Call, work: Work) -> None:
        if is_a_hit(call):
            return
        for attempt in call.earlier:
            self._add(attempt, work)
        profile = self.by_work[work]
        profile.runs += 1
        own = max(call.duration - call.waited, 0)
        if call.network and call.label.service in self.connections:
            profile.network_us.append(call.network)
            own = max(own - call.network, 0)
        shape: Shape = ()
        counts: dict[tuple[int, Label], int] = {}
        if call.children:
            stages = _stages(call)
            shape, counts = self._add_children(call, stages)
            own = max(own - self._time_in_calls(call, stages), 0)
        profile.own_us.append(own)
        fatal = [c.label for c in call.children if c.failed and (call.label, c.label) in self.fatal]
        branch = profile.cut_short[fatal[0], shape] if fatal else profile.branches[shape]
        branch.runs += 1
        branch.failures += call.failed and not fatal
        branch.own_us.append(own)
        for key, count in counts.items():
            branch.counts[key].append(count)

    def _time_in_calls(self, call: Call, stages: list[list[Call]]) -> int:
        total, since = 0, call.start
        for stage in stages:
            first = stage[0]
            if self._waited(first, since):
                self.waits[first.label.service] += 1
                total += first.start - since
            longest = 0
            for child in stage:
                if child.is_awaited:
                    longest = max(longest, child.duration)
                    since = max(since, child.start + child.duration)
            total += longest
            if len(stage) > 2 and since - first.start > 1.25 * longest + _LEAST_WAIT_US:
                self.in_lanes[call.label] += 1
        return total

    def _add_children(
        self, call: Call, stages: list[list[Call]]
    ) -> tuple[Shape, dict[tuple[int, Label], int]]:
        """Like calls in a row count as one stage; so many side by side, as one of several."""

        def stage_of(children: list[Call]) -> tuple[Stage, bool]:
            members = {(child.label, child.is_awaited) for child in children}
            return tuple(sorted(members)), len(children) == 1

        shape: list[Stage] = []
        counts: dict[tuple[int, Label], int] = {}
        places: dict[Label, int] = {}
        for (stage, alone), group in groupby(stages, stage_of):
            rounds = list(group)
            for children in [[each[0] for each in rounds]] if alone else rounds:
                for label in {label for label, _ in stage}:
                    places[label] = min(places.get(label, -1) + 1, _MOST_PLACES - 1)
                for child in children:
                    counts[len(shape), child.label] = counts.get((len(shape), child.label), 0) + 1
                    work = self.work_of(call.label, child.label, places[child.label])
                    place = self.route, call.label, places[child.label]
                    self.places[work] = min(place, self.places.get(work, place))
                    self._add(child, work)
                # A label that stands twice marks calls side by side.
                shape.append(stage * 2 if len(stage) == 1 and not alone else stage)
        return tuple(shape), counts

    def works_of(self, parent: Label, shape: Shape) -> list[dict[Label, Work]]:
        """For each stage of a shape, what its labels stand for there."""
        places: dict[Label, int] = {}
        works = []
        for stage in shape:
            for label in dict(stage):
                places[label] = min(places.get(label, -1) + 1, _MOST_PLACES - 1)
            works.append(
                {label: self.work_of(parent, label, places[label]) for label in dict(stage)}
            )
        return works

"""Profiles as kinds of task and their steps."""

from statistics import fmean

from ..amounts import fit_counts, fit_durations, rounded
from ..naming import name_of, relaxed
from ..notes import Json, Notes
from ..reading.labels import COMPOSITES, Label
from ..reading.told import EVERY_CALL
from ..shown.profiles import Branch, Profiles, Shape, Stage, Work
from .draft import Draft
from .guards import Guards, retry_of
from .service import Service
from .titles import title_of

_MOST_BRANCHES = 12
_MOST_STAGES = 60
PLACEHOLDER = "PLACEHOLDER: nothing says how long this takes."


class Kinds:
    def __init__(
        self, profiles: Profiles, guards: Guards, titles: dict[Work, str], notes: Notes
    ) -> None:
        self.profiles, self.guards, self.titles, self.notes = profiles, guards, titles, notes
        self.services, self.draft = guards.services, guards.draft
        self.names: dict[Work, str] = {}
        self.guarded: dict[tuple[str, Work], list[Json]] = {}
        self.caches: dict[Label, str] = {}
        self.locks: dict[Label, str] = {}

    def name(self, work: Work) -> str:
        """Adds the kind, and all that it calls, when it is first asked for."""
        if work not in self.names:
            self.names[work] = self.draft.kind(self.titles[work], [])
            self.draft.tasks[self.names[work]] = self._steps(work)
        return self.names[work]

    def worker_of(self, label: Label) -> Service | None:
        """Whose processors its own time is on. That of a call to the outside is on nobody's."""
        is_own = label.role != "call" or label.part in COMPOSITES
        return self.services[label.service] if is_own else self.guards.callee_of(label)

    def _steps(self, work: Work) -> list[Json]:
        profile, label = self.profiles.by_work[work], work.label
        ranked = sorted(profile.ways().items(), key=lambda each: (-each[1].runs, each[0]))
        is_apart = _own_times_differ([branch for _, branch in ranked[:_MOST_BRANCHES]])
        if self.profiles.in_lanes[label] > profile.runs / 10:
            self.notes.assumed.append(
                f"{self.names[work]}: it makes its overlapping calls at once, and the "
                "rest of their "
                "time is its own; in the traces some follow others, so slow calls cost more there"
            )
        if rare := sum(branch.runs for _, branch in ranked[_MOST_BRANCHES:]):
            self.notes.left_out.append(
                f"{self.names[work]}: the rarest orders of calls, in {rare:,} of "
                f"{profile.runs:,} traces"
            )
        branches = [
            (
                branch.runs,
                self._own(label, branch.own_us) * is_apart + self._branch(label, shape, branch),
            )
            for shape, branch in ranked[:_MOST_BRANCHES]
        ]
        steps = ([] if is_apart else self._own(label, profile.own_us or [0])) + _either(branches)
        if label.path:
            steps[0] = {"about": f"{label.method} {label.path}".strip(), **steps[0]}
        if label.part == "lock":
            if label not in self.locks:
                lock = {"type": "semaphore", "permits": 1}
                self.locks[label] = self.draft.resource(None, "row-lock", lock)
            return [{"hold": self.locks[label], "do": steps}]
        is_held_here = label.is_pooled and not self.guards.callee_of(label)
        return self.services[label.service].with_connection(steps) if is_held_here else steps

    def _own(self, label: Label, samples_us: list[int]) -> list[Json]:
        service = self.worker_of(label)
        return (
            service.traced_time(samples_us) if service else [{"sleep": fit_durations(samples_us)}]
        )

    def _branch(self, parent: Label, shape: Shape, branch: Branch) -> list[Json]:
        steps = []
        if len(shape) > _MOST_STAGES:
            self.notes.left_out.append(
                f"{title_of(parent, True)}: calls beyond its first {_MOST_STAGES} stages"
            )
        for place, works in enumerate(self.profiles.works_of(parent, shape[:_MOST_STAGES])):
            counts = {label: fit_counts(branch.counts[place, label]) for label in works}
            staged = self._stage(parent, shape[place], works, counts)
            survives = any(
                self.profiles.by_work[work].failed_share > 0
                and (parent, label) not in self.profiles.fatal
                for label, work in works.items()
            )
            steps += [{"try": staged, "catch": [], "errors": ["fault"]}] if survives else staged
        if branch.failures:
            steps.append({"fail": rounded(branch.failures / branch.runs)})
        return steps

    def _stage(
        self, parent: Label, stage: Stage, works: dict[Label, Work], counts: dict[Label, int | Json]
    ) -> list[Json]:
        label, awaited = stage[0]
        if len(stage) == 1 and awaited:
            steps = self._call(parent, works[label])
            return steps if counts[label] == 1 else [{"repeat": counts[label], "do": steps}]
        forks = []
        for label, awaited in dict(stage).items():
            fork = self._fork(parent, works[label]) | (
                {} if counts[label] == 1 else {"count": counts[label]}
            )
            forks.append(fork | {"as": "calls" if awaited else "background"})
        return forks + [{"join": "all", "of": "calls"}] * any(dict(stage).values())

    def _call(self, parent: Label, work: Work) -> list[Json]:
        if work.label.part == "lookup":
            steps: list[Json] = [{"call": self.name(work)}]
            cache = self.caches.get(work.label)
            return [{"lookup": cache, "miss": steps}] if cache else steps
        if (parent.service, work) not in self.guarded:
            self.guarded[parent.service, work] = self.guards.around(parent, work, self.name(work))
        return self.guarded[parent.service, work]

    def _fork(self, parent: Label, work: Work) -> Json:
        steps = self._call(parent, work)
        pool = self.services[parent.service].executor()
        if len(steps) == 1 and steps[0].keys() <= ({"call"} if pool else {"call", "on"}):
            kind, pool = steps[0]["call"], pool or steps[0].get("on")
        else:
            kind = next((name for name, known in self.draft.tasks.items() if known is steps), None)
            kind = kind or self.draft.kind(f"{self.name(work)}-caller", steps)
        return {"fork": kind} | ({"on": pool} if pool else {})


def _own_times_differ(branches: list[Branch]) -> bool:
    """As between a cache's hits and misses."""
    means = [fmean(each.own_us) for each in branches if each.runs >= 10]
    return bool(means) and max(means) > 1.5 * min(means) + 1000


def _either(branches: list[tuple[int, list[Json]]]) -> list[Json]:
    """A `choose`, with the steps that all its branches begin with taken out in front."""
    if len(branches) < 2:
        return branches[0][1] if branches else []
    common = 0
    while all(
        len(steps) > common and steps[common] == branches[0][1][common] for _, steps in branches
    ):
        common += 1
    choice = {"choose": [{"weight": weight, "do": steps[common:]} for weight, steps in branches]}
    return [*branches[0][1][:common], choice]


def placeholder_steps(
    service: Service | None, draft: Draft, bindings: dict[str, list[str]]
) -> list[Json]:
    """What a request might do, with no trace of one: a call for each thing that is configured."""

    def work(name: str) -> list[Json]:
        return [{"about": PLACEHOLDER, "sleep": draft.param(f"{name}_time", "10ms")}]

    if service is None:
        return work("request")
    steps = service.own_time(draft.param("request_time", "10ms"))
    steps[0] = {"about": PLACEHOLDER, **steps[0]}
    if service.has_database:
        steps.append({"call": draft.kind("query", service.with_connection(work("query")))})
    if service.task_executor.is_configured:
        steps.append({"call": draft.kind("async", work("async")), "on": service.executor()})
    for name in service.told.calls:
        params, kind = (
            service.call_settings({relaxed(name)}, name == EVERY_CALL),
            name_of(name.replace(EVERY_CALL, "remote")),
        )
        call: Json = {"call": draft.kind(kind, work(kind))} | {
            key: params[key] for key in params.keys() & {"timeout"}
        }
        if retry := retry_of(kind, params, service.notes):
            call = retry | {"do": [call]}
        steps.append({"try": [call], "catch": []} if "optional" in params else call)
    declared = service.resilience.declared
    for instance, written in service.resilience.names.items():
        if declared and instance not in declared and instance not in bindings:
            continue
        name = name_of(bindings.get(instance, [written])[0])
        steps += service.resilience.wrap(instance, [{"call": draft.kind(name, work(name))}])
    return steps

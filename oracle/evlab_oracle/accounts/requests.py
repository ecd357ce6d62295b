"""Enters what the user of a service sees: each request, and how it ended."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from operator import add
from typing import NamedTuple

from ..log.formats import ANY_OUTCOME, CAUSES
from ..model.injections import Injection
from ..model.scenario import Objective
from ..result import Json, Outage, Served
from ..units import FOREVER, LARGEST_INTEGER, share
from .backlog import Backlog
from .fold import Accounts
from .hooks import CLOSE, Hooks
from .outages import Slots, recoveries
from .series import Series
from .state import Task
from .summary import distribution

HOOKS = Hooks()

TOO_SLOW, UNANSWERED = "too slow", "unanswered"
_REASONS = (*CAUSES, TOO_SLOW, UNANSWERED)
_TIMES_THE_P99 = 10
_TIMES_AS_MANY_AS_CAME_BACK = 10


class Bad(NamedTuple):
    """A request that is not good."""

    submitted_at: int
    response_ns: int
    seq: int
    reason: str
    hangs: bool


class Period:
    """The requests of one kind that were submitted between two bounds of windows."""

    def __init__(self) -> None:
        # The summary calls both of these pending.
        self.pending = self.unseen = 0
        self.good_at, self.good_ns = array("q"), array("q")
        # A row of integers for each Bad, since there may be millions.
        self._bad = array("q")

    def add_bad(self, task: Task, now: int, reason: str, hangs: bool) -> None:
        since = task.submitted_at
        self._bad.extend((since, now - since, task.seq, _REASONS.index(reason), hangs))

    def bad(self) -> Iterator[Bad]:
        for since, ns, seq, reason, hangs in zip(*[iter(self._bad)] * 5, strict=True):
            yield Bad(since, ns, seq, _REASONS[reason], bool(hangs))

    def column(self, name: str) -> Sequence[int]:
        """One field of every Bad, with a reason as its index."""
        return self._bad[Bad._fields.index(name) :: len(Bad._fields)]

    def hangs(self) -> Iterator[tuple[int, int]]:
        """From when until when."""
        spans = zip(self.column("submitted_at"), self.column("response_ns"), strict=True)
        return ((since, since + ns) for since, ns in compress(spans, self.column("hangs")))


class Ledger:
    """The requests of one kind."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.periods: dict[int, Period] = {}
        # Those with no outcome.
        self.open, self.open_over_time = 0, Series()
        # Whether some are unanswered only because they were given up on.
        self.has_given_up = False
        # Those in which its outages were found, once the accounts are closed.
        self.judged_slots = Slots(objective, Counter(), Counter(), [])

    def period(self, task: Task) -> Period:
        index = task.tally.period
        return self.periods.get(index) or self.periods.setdefault(index, Period())

    def bad(self) -> Iterator[Bad]:
        return chain.from_iterable(period.bad() for period in self.periods.values())

    def _hangs(self) -> Iterator[tuple[int, int]]:
        return chain.from_iterable(period.hangs() for period in self.periods.values())

    def pending_below_ns(self, ages: list[int]) -> int:
        """For a run that stops at its horizon, with requests of those ages still open."""
        if self.objective.within < FOREVER:
            return self.objective.within
        completed = array("q", chain.from_iterable(each.good_ns for each in self.periods.values()))
        slowest = max(completed, default=0)
        offered = len(ages) + len(completed)
        offered += sum(len(each.column("seq")) for each in self.periods.values())
        if 100 * len(ages) <= offered:
            return slowest
        limit: int = _TIMES_THE_P99 * (distribution(completed) or {"p99": 0})["p99"]
        overdue, came_back = (sum(ns > limit for ns in each) for each in (ages, completed))
        # A service whose slow requests do come back is not dead: it has a heavy tail.
        is_dead = 100 * overdue > offered and overdue > _TIMES_AS_MANY_AS_CAME_BACK * came_back
        self.has_given_up = is_dead and any(limit < age < slowest for age in ages)
        return min(slowest, limit + 1) if is_dead else slowest

    def pending_growth(self) -> int:
        rise = self.open_over_time.growth()
        return rise if rise and 4 * rise >= self.open_over_time.values[-1] else 0

    def slots(self) -> Slots:
        ns, periods = self.objective.slot, self.periods.values()
        good = chain.from_iterable(period.good_at for period in periods)
        bad = chain.from_iterable(period.column("submitted_at") for period in periods)
        hangs = {range(a // ns, (b - 1) // ns + 1) for a, b in self._hangs() if a < b}
        in_slots = (Counter(map(ns.__rfloordiv__, times)) for times in (good, bad))
        return Slots(self.objective, next(in_slots), next(in_slots), list(hangs))

    def load_ns(self) -> int:
        """From the first submit to one mean gap after the last, or to the end of a hang."""
        load = self.open_over_time
        if load.instants < 2:
            return 0
        span = (load.last_at - load.first_at) * load.instants // (load.instants - 1)
        ends = (until for _, until in self._hangs())
        return max(span, max(ends, default=0) - load.first_at)

    def good_rate(self) -> float | None:
        """No more than were answered while the load lasted, since a queue may drain after it."""
        given = (map(add, each.good_at, each.good_ns) for each in self.periods.values())
        answers, load = array("q", chain.from_iterable(given)), self.open_over_time
        answering_ns = load.last_at - min(answers, default=load.first_at)
        if answering_ns <= 0 or load.instants < 2:
            return None
        rate, in_time = len(answers) / self.load_ns(), sum(map(load.last_at.__ge__, answers))
        return 1e9 * (rate if rate * answering_ns <= in_time + 1 else in_time / answering_ns)


class Requests:
    def __init__(self, accounts: Accounts) -> None:
        self._objectives, self._tasks = accounts.scenario.objectives, accounts.tasks
        load = [
            each if isinstance(each, dict) else {} for each in accounts.scenario.sources.values()
        ]
        # A hang silences these sources.
        self.pausing = {i for i, each in enumerate(load) if each and each.get("rate") is None}
        self.ledgers: dict[str, Ledger] = {}
        self.backlog = accounts.part(Backlog)
        for source in load if accounts.exact else ():
            self.add(source["task"])

    @property
    def open(self) -> dict[Task, tuple[Ledger, bool]]:
        """Those with no outcome, each with its ledger and whether it can hang."""
        return {
            task: (self.ledgers[task.tally.kind], task.hangs)
            for task in self._tasks.values()
            if task.hangs is not None
        }

    def add(self, kind: str) -> Ledger:
        if kind not in self.ledgers:
            self.ledgers[kind] = Ledger(self._objectives.get(kind, Objective()))
            self.backlog.loads.append(self.ledgers[kind].open_over_time)
        return self.ledgers[kind]


@HOOKS.on("submitted")
def open_request(accounts: Accounts, task: Task, event: Json) -> None:
    if "source" in event if accounts.exact else "parent" not in event:
        requests, now = accounts.part(Requests), accounts.now
        ledger = requests.ledgers.get(event["kind"]) or requests.add(event["kind"])
        task.hangs = event.get("source") in requests.pausing
        if now > ledger.open_over_time.last_at and ledger.open_over_time.is_due(now):
            ledger.open_over_time.add(ledger.open)
        ledger.open += 1
        load = accounts.load_span
        if now > load.last_at:
            if load.last_at < 0:
                load.first_at = now
            load.last_at = now
            if requests.backlog.series.is_due(now):
                requests.backlog.take_point()


@HOOKS.on(*ANY_OUTCOME)
def answer(accounts: Accounts, task: Task, event: Json) -> None:
    if (hangs := task.hangs) is not None:
        ledger, task.hangs = accounts.part(Requests).ledgers[task.tally.kind], None
        ledger.open -= 1
        period, response_ns = ledger.period(task), accounts.now - task.submitted_at
        if task.outcome == "unseen":
            period.unseen += 1
        elif task.outcome != "completed":
            period.add_bad(task, accounts.now, task.cause or "fault", hangs)
        elif response_ns > ledger.objective.within:
            period.add_bad(task, accounts.now, TOO_SLOW, hangs)
        else:
            period.good_at.append(task.submitted_at)
            period.good_ns.append(response_ns)


@HOOKS.on(CLOSE)
def count_unanswered(accounts: Accounts, nobody: Task, end: Json) -> None:
    """A log that stops early cuts its requests short, and may lack their answers."""
    open_requests = accounts.part(Requests).open
    ages: dict[Ledger, list[int]] = {}
    for task, (ledger, _) in open_requests.items():
        ages.setdefault(ledger, []).append(accounts.now - task.submitted_at)
    pending_below_ns = dict.fromkeys(ages, 0)
    for ledger in ages:
        if accounts.status == "horizon":
            pending_below_ns[ledger] = ledger.pending_below_ns(ages[ledger])
        elif accounts.status is None:
            pending_below_ns[ledger] = ledger.objective.within
    for task, (ledger, hangs) in open_requests.items():
        if accounts.now - task.submitted_at < pending_below_ns[ledger]:
            ledger.period(task).pending += 1
        else:
            ledger.period(task).add_bad(task, accounts.now, UNANSWERED, hangs)


def _add_up(periods: list[Period]) -> Json:
    reasons: Counter[str] = Counter()
    responses = array("q", chain.from_iterable(period.good_ns for period in periods))
    good, pending = len(responses), sum(each.pending + each.unseen for each in periods)
    for period in periods:
        reasons.update(map(_REASONS.__getitem__, period.column("reason")))
        responses.extend(period.column("response_ns"))
    judged, ok = len(responses), good + reasons[TOO_SLOW]
    return {
        "offered": judged + pending,
        "ok": ok,
        "good": good,
        "unanswered": reasons[UNANSWERED],
        "pending": pending,
        "error_rate": share(judged - ok, judged),
        "good_share": share(good, judged),
        "causes": {cause: reasons[cause] for cause in CAUSES},
        "response_ns": distribution(responses, p999=999),
    }


def _serve(kind: str, ledger: Ledger, passing_faults: list[Injection]) -> Served:
    slots = ledger.judged_slots = ledger.slots()
    rows, came_back = slots.outages()
    outages = [Outage(kind, row.start * slots.ns, row.stop * slots.ns) for row in rows]
    recovered = list(recoveries(outages, passing_faults))
    longest_ns = min(max([each.ns for each in recovered], default=0), LARGEST_INTEGER)
    at_most_ns = min(max([each.at_most_ns for each in recovered], default=0), LARGEST_INTEGER)
    figures = _add_up(list(ledger.periods.values()))
    figures |= {
        "down_ns": min(sum(map(len, rows)) * slots.ns, LARGEST_INTEGER),
        "recovery_ns": longest_ns if came_back else None,
        "recovery_at_least_ns": longest_ns,
        "recovery_at_most_ns": at_most_ns if came_back else None,
        "down_at_end_ns": slots.down_at_end(rows, figures["pending"]) * slots.ns,
        "pending_growth": ledger.pending_growth(),
        "slots": slots.thinned().listed(),
    }
    judged = figures["offered"] - figures["pending"]
    return Served(
        figures,
        outages,
        too_few_good=ledger.objective.is_missed(figures["good"], judged),
        within_ns=ledger.objective.within,
        good_per_second=ledger.good_rate(),
        unseen=sum(period.unseen for period in ledger.periods.values()),
        has_given_up=ledger.has_given_up,
        last_faults=recovered[-1].faults if recovered else [],
    )


def served(accounts: Accounts) -> dict[str, Served]:
    """By kind, once the accounts are closed. Ask with `accounts.part`."""
    ledgers, faults = accounts.part(Requests).ledgers, accounts.part(Backlog).passing_faults()
    return {kind: _serve(kind, ledgers[kind], faults) for kind in sorted(ledgers)}


def slots_of(accounts: Accounts, kind: str) -> Slots:
    accounts.part(served)
    return accounts.part(Requests).ledgers[kind].judged_slots


def bad_requests(accounts: Accounts, kind: str) -> Iterable[Bad]:
    return accounts.part(Requests).ledgers[kind].bad()


@HOOKS.section("requests")
def of_the_run(accounts: Accounts, periods: range) -> Json:
    return {kind: each.figures for kind, each in accounts.part(served).items()}


@HOOKS.section("window.requests")
def of_a_window(accounts: Accounts, periods: range) -> Json:
    return {
        kind: _add_up([each for index, each in ledger.periods.items() if index in periods])
        for kind, ledger in sorted(accounts.part(Requests).ledgers.items())
    }


@HOOKS.section("all_requests")
def of_all_kinds(accounts: Accounts, periods: range) -> Json:
    good = too_slow = judged = pending = 0
    for ledger in accounts.part(Requests).ledgers.values():
        for period in [each for index, each in ledger.periods.items() if index in periods]:
            reasons = period.column("reason")
            good += len(period.good_ns)
            too_slow += reasons.count(_REASONS.index(TOO_SLOW))
            judged += len(period.good_ns) + len(reasons)
            pending += period.pending + period.unseen
    return {
        "offered": judged + pending,
        "ok": good + too_slow,
        "good": good,
        "pending": pending,
        "error_rate": share(judged - good - too_slow, judged),
        "good_share": share(good, judged),
    }

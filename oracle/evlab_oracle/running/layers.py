"""Reads a log through both layers: conformance gets the events that the accounts have accepted."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from ..accounts.fold import Accounts
from ..conformance.agenda import RealAgenda
from ..conformance.follow import follow
from ..conformance.lateness import lateness
from ..conformance.sources import LoadedRun, RateSource
from ..health.deadlock import StallDetector
from ..log.reader import Batch, EventCallback, Lines, Reader, Timed
from ..result import Finding, Json, Violation
from ..rulebook import Rulebook
from ..rules import Broken, claim, closure

# Below this, helper processes cost more than they save.
LARGE_BYTES = 2**19


@dataclass
class Followed:
    """What conformance has to say of a log that it followed to its last event."""

    stalls: list[Finding] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    greatest_lateness_ns: int | None = None
    doubt: str | None = None
    demands: claim.Demands | None = None


def read_accounts(reader: Reader, accounts: Accounts, on_event: EventCallback | None) -> None:
    """Raises Broken."""
    accounts.check_all_fields()
    for _ in _events(_accepted(reader, accounts, reader.parse()), Lines(), on_event):
        pass


def read_both(
    reader: Reader,
    accounts: Accounts,
    rulebook: Rulebook,
    run: LoadedRun,
    on_event: EventCallback | None,
) -> Followed:
    """Raises Broken for the first event that either layer refuses."""
    conform = partial(_conform, rulebook, run, on_event)
    if on_event is None and reader.has_more_than(LARGE_BYTES):
        from .sidecar import consume_beside, produce_beside

        with closing(produce_beside(reader.parse(), reader.file)) as parsed:
            return consume_beside(conform, _accepted(reader, accounts, parsed))
    return conform(_accepted(reader, accounts, reader.parse()))


def _accepted(
    reader: Reader, accounts: Accounts, parsed: Iterable[Batch | None]
) -> Iterator[Batch]:
    for batch in reader.take_in(parsed):
        seq, line, times, events = batch
        try:
            accounts.apply(zip(times, events, strict=True))
        except Exception as error:
            # Conformance may refuse an earlier event, or one that was too odd for a watcher.
            size = accounts.seq - seq + (not isinstance(error, Broken))
            yield seq, line, times[:size], events[:size]
            raise
        yield batch
    if accounts.end and reader.cut:
        raise accounts.after_end()


def _events(
    batches: Iterable[Batch], lines: Lines, on_event: EventCallback | None
) -> Iterator[Timed]:
    """`on_event` gets each when the next is asked for."""

    def unpack(batch: Batch) -> Iterator[Timed]:
        lines.note(*batch[:2])
        return zip(*batch[2:], strict=True)

    def report(events: Iterator[Timed], on_event: EventCallback) -> Iterator[Timed]:
        for seq, (time, event) in enumerate(events):
            yield time, event
            on_event(lines(seq), {"seq": seq, "t": time, **event})

    events = chain.from_iterable(map(unpack, batches))
    return report(events, on_event) if on_event else events


def _conform(
    rulebook: Rulebook, run: LoadedRun, on_event: EventCallback | None, batches: Iterable[Batch]
) -> Followed:
    line = Lines()
    stalls = StallDetector(run, line)
    run.on_deadline = stalls.on_deadline
    run.log.open(_events(batches, line, on_event))
    end = follow(run, rulebook.format, rulebook.explainers, line)
    status = end["status"] if end else None
    followed = Followed(demands=_demands(run, end) if end else None)
    for source in run.sources:
        if isinstance(source, RateSource):
            source.close(at_rest=status in ("quiescent", "stuck"))
    for message, seq in run.draws.objections():
        followed.violations.append(closure.DRAWS.broken(message, line(seq)).violation)
    if isinstance(run.agenda, RealAgenda):
        followed.greatest_lateness_ns, followed.doubt = lateness(run, run.agenda)
    followed.stalls = stalls.findings(status)
    return followed


def _demands(run: LoadedRun, end: Json) -> claim.Demands:
    submitters = sum(max(1, len(source.submitters)) for source in run.sources)
    unnamed = run.threads_unnamed + run.timers.ever_set
    return claim.Demands(
        duration_ns=run.log.now,
        computed_ns=run.cores.computed_ns,
        # The thread that passed a limit is named in the log, but never came to be.
        threads_at_once=0 if end.get("limit") == "threads" else run.peak_threads_alive,
        threads_accounted_for=run.threads_named + submitters + unnamed,
    )

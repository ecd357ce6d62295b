"""The oracle's interface: find captures, and verify one."""

import errno
import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from . import expectations
from .accounts.fold import Accounts
from .accounts.observed import ObservedAccounts
from .accounts.requests import served
from .accounts.state import Pool
from .accounts.summary import summarize
from .health.findings import collect
from .health.standstill import Standstill
from .log.formats import unknown_in
from .log.reader import EventCallback, Reader, parse_object
from .model.values import BadScenario
from .result import Finding, Json, Result
from .rulebook import CONFORMANCE, RULES, Rulebook
from .rules import Broken, claim, form
from .running import layers

LOG_NAME = "events.jsonl"
STANDARD_INPUT = "-"
_OTHER_FILES = ("summary.json", "environment.json", "kernel.json", "jfr.json")
_FILE_LIMIT_BYTES = 2**30


def find_captures(paths: Iterable[str]) -> list[str]:
    """Each folder becomes the captures under it, in stable order. Raises OSError.

    Any other path stays, and so does a folder with no capture: `verify` says what is wrong.
    """
    found = []
    for path in paths:
        is_folder = path != STANDARD_INPUT and os.path.isdir(path)
        found += (is_folder and list(_captures_under(path))) or [path]
    return found


def _captures_under(top: str) -> Iterator[str]:
    pending, seen = [top], set()
    while pending:
        folder = pending.pop()
        # Links are followed, but each folder only once.
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: (_natural(entry.name), entry.name))
        if any(entry.name in (LOG_NAME, "summary.json") for entry in entries):
            yield folder
        pending += (e.path for e in reversed(entries) if e.is_dir() and not e.name.startswith("."))


def _natural(name: str) -> str:
    """Puts repeat 10 after repeat 9."""
    return name.zfill(20) if name.isdigit() else name


class _Options(NamedTuple):
    on_event: EventCallback | None
    on_progress: Callable[[int], None] | None
    on_header: Callable[[Json], None] | None
    on_accounts: Callable[[Accounts], None] | None
    conformance: bool


def verify(
    path: str,
    on_event: EventCallback | None = None,
    on_progress: Callable[[int], None] | None = None,
    on_header: Callable[[Json], None] | None = None,
    *,
    on_accounts: Callable[[Accounts], None] | None = None,
    conformance: bool = True,
) -> Result:
    """Verifies a capture, a bare log or "-". Bad input is part of the result, never an exception.

    `on_event(line, event)` gets each event once the rules have accepted it, and `on_progress` now
    and then the number of events read. `on_header` gets the accepted header, before any event,
    and `on_accounts` the fold, to set its `watcher`. Without `conformance` the accounts stand
    alone: its rules are skipped, and nothing decides a deadlock in an exact log.
    """
    result = Result(path)
    options = _Options(on_event, on_progress, on_header, on_accounts, conformance)
    try:
        with _collector_paused():
            _verify_path(path, result, options)
    except OSError as error:
        result.unreadable = True
        result.reason = f"cannot read {error.filename or path}: {error.strerror or error}"
    return result


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Ended tasks form no cycles, and each collection would walk all the live ones."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _verify_path(path: str, result: Result, options: _Options) -> None:
    if path == STANDARD_INPUT:
        if sys.stdin is None:
            raise OSError("standard input is closed")
        _verify_log(sys.stdin.buffer, {}, result, options)
        return
    log_path = os.path.join(path, LOG_NAME) if os.path.isdir(path) else path
    folder, name = os.path.split(log_path)
    others = {each: os.path.join(folder, each) for each in _OTHER_FILES if name == LOG_NAME}
    others = {name: place for name, place in others.items() if os.path.lexists(place)}
    if log_path != path and not os.path.lexists(log_path):
        if "summary.json" in others:
            result.violations.append(form.FILES.broken(f"{LOG_NAME} is missing").violation)
        result.reason = f"nothing to check: there is no {LOG_NAME} in this folder or below it"
        return
    with open(log_path, "rb") as file:
        _verify_log(file, others, result, options)


def _verify_log(file: BinaryIO, others: dict[str, str], result: Result, options: _Options) -> None:
    reader = Reader(file, options.on_progress)
    expected: Json = {"findings": []}
    with _recording_violation(result, reader):
        header = reader.header()
        if header is None:
            result.reason = "nothing to check: the log has no complete header"
        elif unknown := unknown_in(header):
            result.reason = unknown
        else:
            form.check_header(header, reader.header_line)
            result.header = header
            rulebook = Rulebook(header)
            expected = _expected(rulebook)
            if options.on_header:
                options.on_header(header)
            _check_capture(reader, rulebook, others, result, options)
    result.expectations = expectations.evaluate(expected, result.summary, result.findings)


@contextmanager
def _recording_violation(result: Result, reader: Reader) -> Iterator[None]:
    try:
        yield
    except Broken as broken:
        result.violations.append(broken.violation)
    except BadScenario as error:
        result.violations.append(form.SCENARIO.broken(str(error), reader.header_line).violation)


def _check_capture(
    reader: Reader, rulebook: Rulebook, others: dict[str, str], result: Result, options: _Options
) -> None:
    header, observed = rulebook.header, not rulebook.format.exact
    # None of these stops the check of the events.
    with _recording_violation(result, reader):
        form.check_files(set(others), header)
    contents: dict[str, Json] = {}
    for name, path in others.items():
        with _recording_violation(result, reader):
            contents[name] = _read_other_file(name, path, observed)
    result.environment = contents.get("environment.json")
    result.kernel = contents.get("kernel.json")
    result.jfr = contents.get("jfr.json")
    with _recording_violation(result, reader):
        (_check_observed if observed else _check_exact)(reader, rulebook, result, options)
    if not observed and not any(each.rule == form.SCENARIO.name for each in result.violations):
        with _recording_violation(result, reader):
            form.check_run_id(header, reader.header_line)
    summary = result.summary
    if summary and summary["status"] and "summary.json" in contents and not observed:
        given_up_on = [kind for kind, each in result.requests.items() if each.has_given_up]
        check = claim.SummaryCheck(summary, given_up_on)
        result.violations += check.violations(contents["summary.json"])
        result.skipped_figures = sorted(check.skipped)


def _check_exact(reader: Reader, rulebook: Rulebook, result: Result, options: _Options) -> None:
    # Building the follower also checks the scenario's steps, on which the accounts rely.
    run = rulebook.follower()
    accounts = _open_accounts(reader, rulebook, options)
    followed = layers.Followed()
    if options.conformance:
        followed = layers.read_both(reader, accounts, rulebook, run, options.on_event)
    else:
        result.skipped = [rule.name for rule in RULES if rule in CONFORMANCE]
        layers.read_accounts(reader, accounts, options.on_event)
    accounts.close()
    result.violations += followed.violations
    result.greatest_lateness_ns = followed.greatest_lateness_ns
    _conclude(result, accounts, followed.stalls)
    result.reason = _doubt(accounts.end, reader) or followed.doubt
    if followed.demands and result.kernel is not None and result.environment is not None:
        claim.check_kernel(result.kernel, result.environment["processors"], followed.demands)


def _check_observed(reader: Reader, rulebook: Rulebook, result: Result, options: _Options) -> None:
    result.skipped = [rule.name for rule in RULES if not rule.observed]
    accounts = _open_accounts(reader, rulebook, options)
    for name in rulebook.header.get("thread_types", {}):
        if name != "*" and not isinstance(accounts.resources.get(name), Pool):
            raise form.HEADER.broken(f'thread_types: there is no pool "{name}"', reader.header_line)
    layers.read_accounts(reader, accounts, options.on_event)
    accounts.close()
    standstill = Standstill(accounts)
    stalls = standstill.findings()
    _conclude(result, accounts, stalls)
    result.reason = _doubt(accounts.end, reader)
    if not accounts.submitted:
        result.reason = result.reason or "nothing to check: the log has no task"
    elif not result.reason and not stalls and _would_pass(rulebook, result):
        result.reason = standstill.doubt()
    if accounts.end and result.jfr is not None and isinstance(accounts, ObservedAccounts):
        claim.check_jfr(result.jfr, accounts.seq, accounts.virtual_threads)


def _would_pass(rulebook: Rulebook, result: Result) -> bool:
    expected = _expected(rulebook)
    results = expectations.evaluate(expected, result.summary, result.findings)
    return not any(each.failed for each in results)


def _expected(rulebook: Rulebook) -> Json:
    return expectations.in_force(rulebook.scenario, rulebook.header.get("clock") != "virtual")


def _conclude(result: Result, accounts: Accounts, stalls: list[Finding]) -> None:
    result.findings, result.summary = collect(accounts, stalls), summarize(accounts)
    result.requests = accounts.part(served)


def _open_accounts(reader: Reader, rulebook: Rulebook, options: _Options) -> Accounts:
    accounts = rulebook.accounts(reader.line)
    if options.on_accounts:
        options.on_accounts(accounts)
    return accounts


def _read_other_file(name: str, path: str, observed: bool) -> Json:
    data = _read_whole(path)
    try:
        content = parse_object(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise form.ALLOWLIST.broken(f"{name} cannot be read: {error}") from None
    if name != "summary.json":
        form.check_allowlist(name, content, observed)
    return content


def _read_whole(path: str) -> bytes:
    """A file that is too large cannot be read, which says nothing against it."""
    data = bytearray()
    with open(path, "rb") as file:
        while block := file.read(2**16):
            data += block
            if max(len(data), os.fstat(file.fileno()).st_size) > _FILE_LIMIT_BYTES:
                raise OSError(errno.EFBIG, "it is larger than 1 GiB", path)
    return bytes(data)


def _doubt(end: Json | None, reader: Reader) -> str | None:
    if end is None:
        return "the log stops in the middle of a line" if reader.cut else "the log has no `end`"
    if end["status"] != "watchdog":
        return None
    limit = f" at its limit on {end['limit']}" if "limit" in end else ""
    return f"a watchdog stopped the run{limit}" + (f", in {end['step']}" if "step" in end else "")

"""Form: the files are what they say they are, whatever the run did."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from ..log.formats import CAPTURE_FORMATS, ENGINES, THREAD_TYPES
from ..result import Json
from ..units import BILLION, LARGEST_INTEGER
from . import Rule, quote

LINE = Rule(
    "form.line",
    "Each line is one UTF-8 JSON object with no repeated key, within 16 MiB (the header 64).",
    observed=True,
)
HEADER = Rule(
    "form.header", "The header has the documented keys, with legal values.", observed=True
)
SCENARIO = Rule(
    "form.scenario", "The header's scenario is one that the language allows.", observed=True
)
RUN_ID = Rule(
    "form.run_id",
    "`run` is the version 5 UUID of scenario and seed, or on the real clock a version 4 UUID.",
)
SEQ = Rule("form.seq", "`seq` counts the events from 0, with no gap.", observed=True)
TIME = Rule("form.time", "`t` is an integer from 0 to 2^63 - 1 that never falls.", observed=True)
FIELDS = Rule(
    "form.fields",
    "An event has a known name and exactly its fields; no float or boolean stands for an integer.",
    observed=True,
)
END_LAST = Rule("form.end_last", "Nothing follows `end`.", observed=True)
FILES = Rule(
    "form.files",
    "A capture holds the files that its clock and order call for, or the log alone.",
    observed=True,
)
ALLOWLIST = Rule(
    "form.allowlist",
    "Each file beside the log is a JSON object with only its documented keys and types.",
    observed=True,
)

_HEADER_TYPES: dict[str, type] = {
    "format": int,
    "engine": int,
    "run": str,
    "clock": str,
    "order": str,
    "case": str,
    "seed": int,
    "scenario": dict,
}
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


def check_header(header: Json, line: int) -> None:
    observed = header.get("order") == "observed"
    optional: dict[str, type] = {"ties": str}
    if header.get("format") != 1:
        optional["params"] = dict
    if observed:
        optional = {"resources": dict, "thread_types": dict}
    types = _HEADER_TYPES | optional
    for key in ("format", "order") if observed else _HEADER_TYPES:
        if key not in header:
            raise HEADER.broken(f'the header lacks "{key}"', line)
    for key, value in header.items():
        if key not in types:
            raise HEADER.broken(f"a header has no key {quote(key)}", line)
        if type(value) is not types[key] or not _legal_in_header(key, value, header):
            raise HEADER.broken(f'the header\'s "{key}" cannot be {quote(value)}', line)


def _legal_in_header(key: str, value: Any, header: Json) -> bool:
    observed = header["order"] == "observed"
    legal: dict[str, Callable[[], object]] = {
        "format": lambda: value in CAPTURE_FORMATS,
        "engine": lambda: observed or value in ENGINES,
        "clock": lambda: value == "real" or (value == "virtual" and not observed),
        "order": lambda: value in ("exact", "observed"),
        "ties": lambda: value == "shuffle" and header["clock"] == "virtual",
        "case": lambda: observed or NAME.fullmatch(value),
        "seed": lambda: -(2**63) <= value <= LARGEST_INTEGER,
        "thread_types": lambda: all(each in THREAD_TYPES for each in value.values()),
    }
    return key not in legal or bool(legal[key]())


_URL_NAMESPACE = bytes.fromhex("6ba7b8119dad11d180b400c04fd430c8")
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


def check_run_id(header: Json, line: int) -> None:
    run = header["run"]
    if header["clock"] == "real":
        if not _RANDOM_UUID.fullmatch(run):
            raise RUN_ID.broken(f"{quote(run)} is not a version 4 UUID", line)
    elif run != (due := virtual_run_id(header["scenario"], header["seed"])):
        raise RUN_ID.broken(f"this scenario and seed have the run id {due}, not {quote(run)}", line)


def virtual_run_id(scenario: Json, seed: int) -> str:
    left_out = {"seed", "caveats", "expect", "expect_real"}
    kept = {key: scenario[key] for key in scenario.keys() - left_out}
    name = f"evlab:{seed}:{_canonical(kept)}".encode(errors="replace")
    # The uuid module would add a tenth to the start-up time, which a sweep pays for each run.
    digest = bytearray(hashlib.sha1(_URL_NAMESPACE + name, usedforsecurity=False).digest()[:16])
    digest[6] = digest[6] & 0x0F | 0x50
    digest[8] = digest[8] & 0x3F | 0x80
    text = digest.hex()
    return "-".join((text[:8], text[8:12], text[12:16], text[16:20], text[20:]))


def _canonical(value: object) -> str:
    if isinstance(value, dict):
        members = (
            f"{_canonical(key)}:{_canonical(member)}"
            for key, member in sorted(value.items())
            if not (key == "about" and isinstance(member, str))
        )
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value))
        whole, billionths = divmod(int(value * BILLION + 0.5), BILLION)
        return f"{whole}.{billionths:09}".rstrip("0").rstrip(".")
    return json.dumps(value, ensure_ascii=False)


def check_files(names: set[str], header: Json) -> None:
    """`names` are the documented files that lie beside the log."""
    if header["order"] == "observed":
        required, allowed = set(), {"environment.json", "jfr.json"}
    else:
        required = allowed = {"summary.json", "environment.json"}
        if header["clock"] == "real":
            required = allowed = allowed | {"kernel.json"}
    if names - allowed:
        raise FILES.broken(f"{min(names - allowed)} does not belong beside such a log")
    if names and required - names:
        raise FILES.broken(f"{min(required - names)} is missing")


_JFR_TYPES = (
    "evlab.Transition",
    "jdk.VirtualThreadStart",
    "jdk.VirtualThreadEnd",
    "jdk.ThreadSleep",
    "jdk.ThreadPark",
    "jdk.VirtualThreadPinned",
    "jdk.VirtualThreadSubmitFailed",
)
_ALLOWLISTS: dict[str, Json] = {
    "environment.json": {
        **dict.fromkeys(("utc", "evlab", "compiler", "os", "os_version", "architecture"), str),
        "processors": int,
    },
    "kernel.json": dict.fromkeys(
        ("wall_ns", "cpu_ns", "peak_threads", "voluntary_switches", "involuntary_switches"), int
    ),
    "jfr.json": {
        **dict.fromkeys(("size_bytes", "span_ns", "events"), int),
        "counts": dict.fromkeys(_JFR_TYPES, int),
    },
}
_UTC = re.compile(r"[0-9]{4,}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-6][0-9]Z")


def check_allowlist(name: str, content: Json, observed: bool) -> None:
    """For every file but summary.json, whose keys follow from the scenario."""
    environment = name == "environment.json"
    # Another program need not know a compiler, or evlab's version.
    _check_keys(name, content, _ALLOWLISTS[name], complete=not (observed and environment))
    if environment and "utc" in content and not _UTC.fullmatch(content["utc"]):
        raise ALLOWLIST.broken(f"{name}: utc is {quote(content['utc'])}, not a UTC time")


def _check_keys(place: str, content: Json, allowed: Json, complete: bool) -> None:
    if complete and (missing := allowed.keys() - content.keys()):
        raise ALLOWLIST.broken(f'{place} lacks "{min(missing)}"')
    for key, value in content.items():
        if key not in allowed:
            raise ALLOWLIST.broken(f"{place} may not hold the key {quote(key)}")
        if isinstance(allowed[key], dict) and isinstance(value, dict):
            _check_keys(f"{place}: {key}", value, allowed[key], complete)
        elif type(value) is not allowed[key] or (
            type(value) is int and not 0 <= value <= LARGEST_INTEGER
        ):
            raise ALLOWLIST.broken(f"{place}: {key} cannot be {quote(value)}")

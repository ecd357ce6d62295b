"""What `evlab import` starts. The scenario goes to standard output, and the report to stderr.
With --json, a line with the report comes before the scenario."""

import argparse
import copy
import gc
import json
import sys
import zlib
from collections.abc import Sequence

from .drafting.draft import printed
from .drafting.model import CANNOT_QUEUE, Model, build, loads_of, profiles_of
from .inputs import MOST_LABELS, Inputs, read_inputs
from .measured import print_measured
from .notes import Notes, Refusal
from .questions import printed_questions, questions_of, unknown_of
from .reading.times import interval_of
from .self_check import check_routes, table_of, verdict_of
from .shown.profiles import fold_labels

_EXIT_USAGE = 2
_EXIT_DISAGREES = 3
_EXIT_BUG = 70
# Well inside what a scenario may hold.
_MOST_BYTES = 600_000
_FILES = ("traces", "settings", "spring", "kubernetes", "load", "metrics")


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="evlab import")
    for name in (*_FILES, "profile", "bind"):
        parser.add_argument(f"--{name}", action="append", default=[])
    for name in ("ask", "json", "strict", "all"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--sampling", type=float)
    parser.add_argument("--interval", type=interval_of)
    parser.add_argument("--lab", help="the evlab that runs the model, to check it")
    options = parser.parse_args(arguments)
    if not any(getattr(options, name) for name in _FILES):
        raise Refusal(
            "give --traces, --settings, --spring, --kubernetes, --metrics or --load; see "
            "evlab import --help"
        )
    if options.sampling is not None and not 1e-9 <= options.sampling <= 1:
        raise Refusal("--sampling is a share above 0 and at most 1, such as 0.01")
    if options.strict and not (options.traces or options.metrics):
        raise Refusal("--strict holds the model against its traces; give --traces")
    if options.ask and (options.json or options.strict):
        raise Refusal("--ask prints no scenario, so --json and --strict do not apply")
    return options


def _models(inputs: Inputs, notes: Notes) -> tuple[Model, Model, Notes]:
    """Under the traced load and under the one asked for, with routes folded until they fit."""
    most_labels, folded = MOST_LABELS, 0
    while True:
        attempt, profiles = copy.deepcopy(notes), profiles_of(inputs)
        calm, model = loads_of(inputs, most_labels, attempt)
        build(model, calm.load, inputs, profiles, attempt)
        if len(printed(model.scenario)) <= _MOST_BYTES or most_labels < 2:
            break
        most_labels //= 2
        folded += fold_labels(inputs.shown.requests + inputs.shown.probes, most_labels)
    if folded:
        attempt.left_out.append(
            f'{folded:,} more routes and calls are folded into "other", for size'
        )
    if calm is not model and inputs.shown.requests:
        build(calm, calm.load, inputs, profiles, Notes())
    return calm, model, attempt


def _import(options: argparse.Namespace) -> int:
    notes = Notes()
    inputs = read_inputs(options, notes)
    requests = inputs.shown.requests
    questions = questions_of(inputs)
    if options.ask:
        print(printed_questions(questions))
        return 0
    calm, model, notes = _models(inputs, notes)
    notes.unknown = list(unknown_of(questions))
    routes = check_routes(options.lab, calm, requests) if requests and options.lab else {}
    if any(each["off"] for each in routes.values()):
        model.scenario["caveats"] = notes.caveats | {
            "traces": verdict_of(routes, "traces" if options.traces else "metrics")
        }
    if options.json:
        print(json.dumps({"routes": routes, **notes.lists(), "caveats": notes.caveats}))
    print(printed(model.scenario))
    lines = (
        [f"{CANNOT_QUEUE} Say what can run out: see --ask."]
        if CANNOT_QUEUE in model.scenario["about"]
        else []
    )
    if routes:
        lines += [verdict_of(routes, "traces" if options.traces else "metrics"), *table_of(routes)]
    for line in (*lines, *notes.lines(options.all)):
        _say(line)
    return (
        _EXIT_DISAGREES if options.strict and not all(e["agrees"] for e in routes.values()) else 0
    )


def _say(line: str) -> None:
    print(
        "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line), file=sys.stderr
    )


def main(arguments: Sequence[str] | None = None) -> int:
    # Millions of records and no cycles: each collection would walk them all for nothing.
    gc.disable()
    if arguments is None:
        arguments = sys.argv[1:]
    # evlab compare and evlab fit have their files read here too.
    command = arguments[0] if arguments and arguments[0] in ("compare", "fit") else "import"
    try:
        return (
            _import(_options(arguments)) if command == "import" else print_measured(arguments[1:])
        )
    except Refusal as refusal:
        _say(f"evlab {command}: {refusal}")
        return _EXIT_USAGE
    except (OSError, EOFError, zlib.error) as error:
        _say(
            f"evlab {command}: cannot read {getattr(error, 'filename', None) or 'a file'}: "
            f"{getattr(error, 'strerror', None) or error}"
        )
        return _EXIT_USAGE
    except MemoryError:
        _say(f"evlab {command}: these files need more memory than there is; give a shorter time")
        return _EXIT_USAGE
    except Exception:
        sys.excepthook(*sys.exc_info())
        return _EXIT_BUG

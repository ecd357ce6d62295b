"""The command line. Each subcommand imports what it needs, as a sweep starts one for every run."""

import argparse
import atexit
import contextlib
import gc
import io
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence

from . import __version__
from .result import EXIT_BUG, EXIT_USAGE, Result, worst_exit_code
from .running.processors import processors
from .terminal import Progress, render, render_total, safe, wants_colour

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_PATH_HELP = "a capture, a folder of captures at any depth, a bare log, or - for standard input"
_EPILOG = """\
example:
  evlab run scenarios/pool-rejection.json --out evlab-out
  evlab-oracle verify evlab-out

exit codes (over several captures the worst counts, in the order 70, 2, 1, 4, 3):
   0  valid evidence, and the expectations held
   1  invalid evidence
   2  bad usage, or a file that cannot be read or written
   3  valid evidence, but an expectation failed or an undeclared fault was found
   4  unknown: no end, a newer format, a watchdog, nothing to check, or undecided
  70  a bug in the oracle
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="evlab-oracle",
        description="Checks event logs of thread pools, timeouts, retries and bulkheads.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"evlab-oracle {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, example: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=f"example:\n  evlab-oracle {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    verify = command("verify", "check the evidence, the health and the expectations", "evlab-out")
    verify.add_argument("paths", nargs="+", metavar="PATH", help=_PATH_HELP)
    verify.add_argument("--json", action="store_true", help="print one JSON object a capture")
    verify.add_argument(
        "--skipped", action="store_true", help="list the rules and figures that were not checked"
    )

    # A study that will draw a page has this pass leave its charts in an open file.
    verify.add_argument("--sketch", help=argparse.SUPPRESS)

    capture = "evlab-out/pool-rejection/abort"
    explain = command(
        "explain",
        "tell why a run went wrong, or the story of a task or a moment",
        f"{capture} --task 5",
    )
    explain.add_argument("capture", metavar="CAPTURE")
    subject = explain.add_mutually_exclusive_group()
    subject.add_argument("--task", type=int, metavar="N", help="the task's id")
    subject.add_argument("--at", metavar="TIME", help="a moment, such as 60ms")

    report = command("report", "write a report", "evlab-out -o report.html")
    report.add_argument("paths", nargs="+", metavar="PATH", help=_PATH_HELP)
    report.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="FILE.html or FILE.md"
    )

    trace = command("trace", "write a trace for a trace viewer", f"{capture} -o trace.json")
    trace.add_argument("capture", metavar="CAPTURE")
    trace.add_argument("-o", "--output", required=True, metavar="FILE", help="FILE.json")
    # A study's `--html` starts this; with no `help`, it is not listed.
    draw = commands.add_parser("draw")
    for flag in ("--check", "--dot"):
        draw.add_argument(flag, action="store_true")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # Or Python would search all that it has loaded for garbage, often and at its exit.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _dispatch(_parser().parse_args(arguments))
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _silence_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        _complain(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
        _silence_output()
        return EXIT_USAGE
    except MemoryError:
        _complain("out of memory")
        return EXIT_USAGE
    except Exception:
        # Python would exit with 1, which means invalid evidence.
        sys.excepthook(*sys.exc_info())
        _complain("this is a bug in the oracle, and says nothing about the evidence")
        return EXIT_BUG


def _complain(message: str) -> None:
    print(f"evlab-oracle: {safe(message)}", file=sys.stderr)


def _silence_output() -> None:
    """Otherwise Python's last flush would fail again, and say so."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _dispatch(options: argparse.Namespace) -> int:
    if options.command == "verify" and options.sketch:
        from .views.commands import verify_and_sketch

        result = verify_and_sketch(options.paths[0], *map(int, options.sketch.split(",")))
        print(json.dumps(result.to_json()))
        return result.exit_code
    if options.command == "verify":
        return _verify(options.paths, options.json, options.skipped)
    if options.command == "draw" and options.dot:
        from .views.maps import dot_of

        sys.stdout.buffer.write(dot_of(json.load(sys.stdin.buffer)).encode())
        return 0
    if options.command == "draw":
        return _draw(options.check)
    from .views import commands

    try:
        if options.command == "explain":
            return commands.explain(options.capture, options.task, options.at)
        if options.command == "report":
            return commands.report(options.paths, options.output)
        return commands.trace(options.capture, options.output)
    except commands.Refusal as refusal:
        _complain(str(refusal))
        return refusal.exit_code


def _draw(only_check: bool) -> int:
    try:
        from .views import study
    except ModuleNotFoundError as error:
        _complain(f"a page needs {error.name}: install Jinja2 (python3-jinja2)")
        return EXIT_USAGE
    if not only_check:
        sys.stdout.buffer.write(study.render(json.load(sys.stdin.buffer)).encode())
    return 0


def _verify(paths: list[str], as_json: bool, list_skipped: bool) -> int:
    from .verify import find_captures

    captures = find_captures(paths)
    if len(captures) == 1:
        # Collecting a million live tasks, only to exit, would take seconds.
        gc.disable()
    progress = Progress()
    codes, down = [], 0
    try:
        for result in _verify_all(captures, progress):
            progress.clear()
            codes.append(result.exit_code)
            down += result.verdict == "valid" and result.was_down
            if result.unreadable:
                _complain(result.reason or result.path)
            if as_json:
                print(json.dumps(result.to_json()), flush=True)
            elif not result.unreadable:
                print(render(result, wants_colour(sys.stdout), list_skipped), flush=True)
    finally:
        progress.clear()
        gc.freeze()
        gc.enable()
    if len(codes) > 1 and not as_json:
        print(render_total(codes, down))
    return worst_exit_code(codes)


def _verify_all(captures: list[str], progress: Progress) -> Iterator[Result]:
    from .verify import STANDARD_INPUT, verify

    workers = min(len(captures), processors())
    # Another process cannot read this one's standard input, nor always a pipe named by a path.
    shareable = all(
        path != STANDARD_INPUT and not path.startswith(("/dev/", "/proc/")) for path in captures
    )
    if workers < 2 or not shareable:
        for path in captures:
            yield verify(path, on_progress=lambda n: progress.show(f"verified {n:,} events"))
        return
    from .running.parallel import verify_in_parallel

    def show(done: int) -> None:
        progress.show(f"verified {done:,} of {len(captures):,} captures")

    yield from verify_in_parallel(captures, workers, show)

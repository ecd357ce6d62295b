"""Copies the oracle's package into a folder, and there compiles its busy modules with mypyc.

usage: compile_oracle.py PACKAGE FOLDER COMPILER...
"""

import compileall
import contextlib
import io
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from mypyc.build import mypycify  # type: ignore[import]

# What runs for each event. A class can only extend a compiled one if it is compiled too.
BUSY = (
    "accounts/*",
    "conformance/*",
    "policies/*",
    *(f"why/{name}" for name in ("blame", "costs", "profile", "replicas", "trail", "work")),
    *(f"health/{name}" for name in ("awaited", "suspect")),
    "log/reader",
    *(f"model/{name}" for name in ("cores", "injections", "values")),
    "running/layers",
    "stops",
    "units",
)
# These run once, or compute with floats, which mypyc keeps apart from integers.
PLAIN = (
    "*/__init__",
    *(f"accounts/{name}" for name in ("outages", "summary")),
    *(f"conformance/{name}" for name in ("boundaries", "build", "explain", "probe_ending")),
    *(f"policies/{name}" for name in ("cache_draws", "language", "limits")),
)
_HARMLESS = "Treating generator comprehension as list"


def translate(package: Path) -> list[Any]:
    """To C. The first extension holds the code, and each further one imports a module from it."""
    busy, plain = (
        {str(path) for pattern in patterns for path in package.glob(f"{pattern}.py")}
        for patterns in (BUSY, PLAIN)
    )
    options = ["--ignore-missing-imports", *sorted(busy - plain)]
    output, extensions = io.StringIO(), []
    with contextlib.suppress(SystemExit), redirect_stdout(output), redirect_stderr(output):
        extensions = list(mypycify(options, opt_level="2", debug_level="0", multi_file=True))
    # Any other warning may stand for code that crashes.
    remarks = [line for line in output.getvalue().splitlines() if _HARMLESS not in line]
    if remarks or not extensions:
        sys.exit("\n".join(["mypyc cannot compile the oracle:", *remarks]))
    return extensions


def build(extensions: list[Any], compiler: list[str]) -> None:
    def compile_one(extension: Any, source: str) -> str:
        includes = [
            f"-I{each}" for each in (*extension.include_dirs, sysconfig.get_path("include"))
        ]
        flags = ["-fPIC", "-fwrapv", "-DNDEBUG", "-fno-semantic-interposition", "-w"]
        command = [*compiler, *extension.extra_compile_args, *flags, *includes]
        subprocess.run([*command, "-c", source, "-o", f"{source}.o"], check=True)
        return f"{source}.o"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = [
            [pool.submit(compile_one, e, source) for source in e.sources] for e in extensions
        ]
        for extension, its in zip(extensions, objects, strict=True):
            library = extension.name.replace(".", "/") + sysconfig.get_config_var("EXT_SUFFIX")
            parts = [each.result() for each in its]
            subprocess.run(
                [*compiler, "-shared", "-Wl,-Bsymbolic", *parts, "-o", library], check=True
            )


def main() -> None:
    package, folder = (Path(each).resolve() for each in sys.argv[1:3])
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, contextlib.chdir(scratch):
        shutil.copytree(package, package.name, ignore=shutil.ignore_patterns("__pycache__"))
        build(translate(Path(package.name)), sys.argv[3:])
        compileall.compile_dir(package.name, quiet=1)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(".", folder, ignore=shutil.ignore_patterns("build", ".*"))


if __name__ == "__main__":
    main()

"""Installations work once their source is gone."""

import shutil
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, run_program

COMPLETION = ROOT / "tools" / "install" / "completion.bash"


def succeed(*command, **options):
    done = run_program(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    succeed("git", "-c", "safe.directory=*", "clone", ROOT.as_uri(), tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.thorough
@pytest.mark.parametrize("origin", [pytest.param("clone", marks=pytest.mark.long), "tarball"])
def test_meson_install(tmp_path, clone, origin):
    prefix = tmp_path / "a prefix"
    if origin == "tarball":
        succeed("meson", "setup", "build", cwd=clone)
        succeed("meson", "dist", "--no-tests", "-C", "build", cwd=clone)
        shutil.unpack_archive(next(clone.glob("build/meson-dist/*.tar.xz")), tmp_path)
        shutil.rmtree(clone)
        next(tmp_path.glob("evlab-*")).rename(clone)
    succeed(
        "meson",
        "setup",
        "build",
        "--prefix",
        prefix,
        "-Doptimization=0",
        "-Db_lto=false",
        cwd=clone,
    )
    succeed("meson", "install", "-C", "build", cwd=clone)
    shutil.rmtree(clone)

    (tmp_path / "s.json").write_text(succeed(prefix / "bin/evlab", "init"))
    assert "Verified" in succeed(prefix / "bin/evlab", "run", "s.json", "--verify", cwd=tmp_path)
    succeed(prefix / "bin/evlab-oracle", "report", "evlab-out", "-o", "r.html", cwd=tmp_path)
    traces = ROOT / "scenarios/shop/calm.otlp.jsonl.gz"
    succeed(prefix / "bin/evlab", "import", "--traces", traces, "-o", "shop.json", cwd=tmp_path)
    assert "was verified" in succeed(prefix / "bin/evlab", "check", "shop.json", cwd=tmp_path)
    for program in ("evlab", "evlab-oracle"):
        assert (prefix / "share/man/man1" / f"{program}.1").exists()
        assert (prefix / "share/bash-completion/completions" / program).exists()
        rendered = run_program(
            "man", "--warnings", "-l", prefix / "share/man/man1" / f"{program}.1"
        )
        assert (rendered.returncode, rendered.stderr) == (0, "")


@pytest.mark.thorough
def test_the_oracle_installs_alone(tmp_path, clone):
    offline = "--no-index", "--no-deps"
    succeed(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        *offline,
        "--no-build-isolation",
        clone / "oracle",
        cwd=tmp_path,
    )
    shutil.rmtree(clone)
    (wheel,) = tmp_path.glob("*.whl")
    for name, options, report_code in (
        ("bare", [], 2),
        ("with-jinja", ["--system-site-packages"], 0),
    ):
        succeed(sys.executable, "-m", "venv", *options, tmp_path / name)
        succeed(tmp_path / name / "bin/pip", "install", *offline, wheel)
        oracle, captures = tmp_path / name / "bin/evlab-oracle", ROOT / "captures/virtual/bulkhead"
        assert "3 valid" in succeed(oracle, "verify", captures)
        done = run_program(oracle, "report", captures, "-o", tmp_path / "r.html")
        assert done.returncode == report_code
        assert ("Jinja2" in done.stderr) == bool(report_code)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("evlab r", "run replay report"),
        ("evlab init t", "tomcat"),
        ("evlab sweep s.json --se", "--set --seeds --seed"),
        ("evlab run s.json --clock r", "real"),
        ("evlab run s", ""),
        ("evlab-oracle e", "explain"),
        ("evlab-oracle report x --o", "--output"),
    ],
)
def test_bash_completion(line, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _evlab "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    program, *words = line.split()
    printed = subprocess.check_output(["bash", "-c", script, COMPLETION, BUILD / program, *words])
    assert printed.decode().split() == offered.split()

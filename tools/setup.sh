# Sourced by the other tools: installs what is missing, and builds.
# shellcheck shell=bash

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config libjansson-dev uuid-dev libyaml-dev python3 python3-jinja2
    python3-yaml python3-javaproperties python3-dateutil python3-isodate python3-ijson
    python3-prometheus-client graphviz)
TEST_PACKAGES=("${BUILD_PACKAGES[@]}" check parallel valgrind python3-pytest python3-pytest-xdist
    python3-hypothesis python3-jsonschema)
THOROUGH_PACKAGES=("${TEST_PACKAGES[@]}" clang git xz-utils man-db chromium chromium-driver firefox-esr
    python3-selenium python3-pandas python3-venv python3-pip python3-setuptools python3-wheel
    libgoogle-gson-java openjdk-17-jdk-headless)

# Debian's own Python sees the python3-* packages; another on PATH may not.
if command -v dpkg-query >/dev/null; then PYTHON=/usr/bin/python3; else PYTHON=python3; fi

say() { printf '\n== %s\n' "$*" >&2; }
die() {
    printf '%s\n' "$*" >&2
    exit 2
}

# need PACKAGE...: installs those Debian packages that are missing.
need() {
    if ! command -v apt-get >/dev/null; then
        say "Not Debian or Ubuntu. If the next step fails, install your system's equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$output"
}

# build FOLDER [MESON OPTION]...
build() {
    local folder=$1
    shift
    say "Building ${folder#"$ROOT"/}"
    if [[ ! -f $folder/build.ninja ]]; then
        quietly meson setup "$folder" "$ROOT" "$@"
    elif (($#)); then
        quietly meson configure "$folder" "$@"
    fi
    quietly ninja -C "$folder"
}

# pinned NAME: makes tools/toolchain/NAME.yml in .toolchain/NAME, and refuses any other version.
pinned() {
    local pins=$ROOT/tools/toolchain/$1.yml prefix=$ROOT/.toolchain/$1 conda pin
    if [[ ! -d $prefix/conda-meta ]]; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) ||
            die "The pinned toolchain needs micromamba, mamba or conda, and none is on PATH."
        say "Creating .toolchain/$1 from conda-forge"
        if [[ $conda == *micromamba ]]; then
            quietly "$conda" create --yes --prefix "$prefix" --file "$pins"
        else
            quietly "$conda" env create --prefix "$prefix" --file "$pins"
        fi
    fi
    while read -r pin; do
        [[ -f $prefix/conda-meta/${pin//=/-}.json ]] ||
            die ".toolchain/$1 does not hold $pin. Delete that folder to have it made again."
    done < <(sed -n 's/^  - \(.*=.*\)$/\1/p' "$pins")
}

# build_jvm_tools: compiles tools/jvm into .toolchain/jvm-classes with the pinned JDK.
build_jvm_tools() {
    pinned jvm
    quietly "$ROOT/.toolchain/jvm/bin/javac" -Xlint:all -Werror -cp /usr/share/java/gson.jar \
        -d "$ROOT/.toolchain/jvm-classes" "$ROOT"/tools/jvm/evlab/*.java
}

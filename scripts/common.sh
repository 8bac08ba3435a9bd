# What the scripts share: installing packages and building. Source it from the root of the checkout.
# shellcheck shell=bash

say() { printf '\n== %s\n' "$*"; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
  [ "$(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | sort -u)" = installed ]
}

# Installs those of the given Debian packages that are missing. It never removes one.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. If the build fails, install your system's equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || return 0

  say "Installing ${missing[*]}"
  as_root apt-get update -qq || true # One unreachable source need not stop the others.
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}" &&
    return
  echo "Could not install: ${missing[*]}. sdfuse needs Debian 12, Ubuntu 24.04 or a later release of either." >&2
  return 1
}

# install_build_packages [FURTHER_PACKAGE ...]
install_build_packages() {
  # Debian 12's default Boost is too old, but it has a newer one under another name.
  local boost=(libboost-dev libboost-context-dev)
  if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then boost=(libboost1.81-dev libboost-context1.81-dev); fi
  install_packages g++ cmake ninja-build pkg-config "${boost[@]}" libcli11-dev libfmt-dev libisl-dev \
    nlohmann-json3-dev zlib1g-dev libopenblas-dev libgtest-dev libgmock-dev "$@"
}

processors() { nproc 2>/dev/null || getconf _NPROCESSORS_ONLN; }

# configure FOLDER [CMAKE_OPTION ...]. A folder that is already configured keeps its generator.
configure() {
  local folder=$1
  shift
  if [ ! -e "$folder/CMakeCache.txt" ] && command -v ninja >/dev/null; then set -- -G Ninja "$@"; fi
  cmake -S . -B "$folder" --log-level=WARNING "$@"
}

# build FOLDER [TARGET ...]
build() { cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(processors)}" ${2:+--target "${@:2}"}; }

# run_tests FOLDER. Afterwards it says why tests were skipped, which CTest would hide.
run_tests() {
  ctest --test-dir "$1" --parallel "$(processors)" --output-on-failure --no-tests=error
  sed -n '/: Skipped$/{n;s/^/skipped: /p}' "$1/Testing/Temporary/LastTest.log" | sort | uniq -c
}

# Prints a Python that GT4Py runs on: PYTHON, one on the PATH, or else conda-forge's if there is micromamba.
python_for_gt4py() {
  local python folder=${XDG_CACHE_HOME:-$HOME/.cache}/sdfuse-ci/python
  for python in ${PYTHON:+"$PYTHON"} python3 python3.12 python3.13 "$folder/bin/python"; do
    "$python" -c 'import sys; assert sys.version_info >= (3, 12); print(sys.executable)' 2>/dev/null && return
  done
  if ! command -v micromamba >/dev/null; then
    echo "GT4Py needs Python 3.12 or later. Name one in PYTHON." >&2
    return 1
  fi
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge python=3.12 pip >&2 && echo "$folder/bin/python"
}

# python_environment REQUIREMENTS [PYTHON]: prints the folder of an environment with these packages, which is made once.
python_environment() {
  local folder
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/sdfuse-ci/$({ cat "$1" && printf %s "${2:-}"; } | cksum | cut -d ' ' -f 1)
  if [ ! -e "$folder/complete" ]; then
    "${2:-python3}" -m venv --clear "$folder" >&2 &&
      "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$1" >&2 &&
      touch "$folder/complete" || return
  fi
  echo "$folder"
}

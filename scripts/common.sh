# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it changes to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# The user's own, so that tests see the PyTorch that it has.
export KILN_PYTHON=${KILN_PYTHON:-$(command -v python3 || echo /usr/bin/python3)}
export PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1
PATH=$PWD/build/tools/bin:$PATH

install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu; assuming that the equivalents of these are installed: $*" >&2
    return 0
  fi
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update --quiet=2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --no-install-recommends "${missing[@]}"
}

# Tools that the distribution has too old, or not at all, go into a virtual environment.
install_python_tools() {
  install_packages python3-venv
  [[ -x build/tools/bin/pip ]] || python3 -m venv build/tools
  build/tools/bin/pip install --quiet "$@"
  hash -r
}

install_build_tools() {
  install_packages g++ cmake ninja-build git python3-pip libfmt-dev libxxhash-dev nlohmann-json3-dev libcli11-dev doctest-dev
  local version
  version=$(cmake --version | awk 'NR == 1 { print $3 }')
  printf '4.4\n%s\n' "$version" | sort --check=quiet --version-sort || install_python_tools 'cmake>=4.4'
}

# What that Python lacks to build and test the package goes into the build folder, and is put on its path.
install_python_packages() {
  install_packages python3-dev python3-venv
  local folder package
  folder=$PWD/build/packages/$("$KILN_PYTHON" -c 'import sys; print(sys.implementation.cache_tag)')
  local install=("$KILN_PYTHON" -m pip install --quiet --no-warn-conflicts --upgrade --target "$folder")
  export PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH}
  [[ -d $folder/tvm_ffi ]] || "${install[@]}" --no-deps nanobind==3.1.0 apache-tvm-ffi==0.1.16
  for package in pytest matplotlib; do
    "$KILN_PYTHON" -c "import $package" 2>/dev/null || "${install[@]}" "$package"
  done
}

# Makes clang and its tools use the standard library of the GCC in use, not that of the distribution's.
clang_with_gcc_library() { echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"; }

# configure_all FOLDER [cmake options]: with the Python package
configure_all() {
  install_python_packages
  configure "$@" -DKILN_BUILD_PYTHON=ON -DPython_EXECUTABLE="$KILN_PYTHON"
}

# configure FOLDER [cmake options]; a folder that was configured by hand keeps its generator.
configure() {
  local generator=(-G Ninja)
  [[ ! -f $1/CMakeCache.txt ]] || generator=()
  cmake -S . -B "$@" "${generator[@]}" --log-level=WARNING
}

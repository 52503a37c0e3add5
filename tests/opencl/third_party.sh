#!/usr/bin/env bash
# Installs the full set of third-party OpenCL programs, and runs each natively, under weir, and under
# weir beside a rival. The arguments go to pytest.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tools/setup.sh
source tools/setup.sh

# Installed, piglit takes 2 GB. Its OpenCL programs take 1 MB.
unpack_piglit() {
  local folder=$1
  say "unpacking the OpenCL tests of Debian's piglit"
  debian_apt "$folder/work" download piglit
  dpkg-deb --fsys-tarfile "$folder"/work/piglit_*.deb |
    tar -x -C "$folder" --strip-components=5 --wildcards '*/piglit/bin/cl-*' '*/piglit/lib/libpiglitutil.*' '*/piglit/lib/libpiglitutil_cl.*'
  rm -r "$folder/work"
}

# The wheel brings a loader of its own. The tests are only in the source archive.
install_pyopencl() {
  local folder=$1 pyopencl=$3
  make_venv "$@"
  quietly "$folder/bin/pip" download --no-deps --no-binary pyopencl -d "$folder" "$pyopencl"
  tar -x -f "$folder"/pyopencl-*.tar.gz -C "$folder" --strip-components=1 --wildcards '*/test/*'
}

prepare_host
python=$(conda_env test)/bin/python
WEIR_PIGLIT=$(cached piglit unpack_piglit)
WEIR_PYOPENCL=$(cached pyopencl install_pyopencl "$python" "${pypi_pyopencl[@]}")
export WEIR_PIGLIT WEIR_PYOPENCL
exec ./dev e2e --slow tests/opencl/test_third_party.py "$@"

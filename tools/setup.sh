# shellcheck shell=bash
# Installs what weir builds, lints and tests with. Sourced by ./dev.
#
# Debian packages go to the system. All else goes to a cache outside the checkout, in folders
# named after their contents, so that a second run, or a second checkout, installs nothing.

WEIR_CACHE=${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}

build_packages=(
  ca-certificates cmake dpkg-dev g++ git lld ninja-build patch python3 xz-utils
  libabsl-dev libc-ares-dev libgrpc++-dev libgrpc-dev libprotobuf-dev zlib1g-dev
  protobuf-compiler protobuf-compiler-grpc
  libcli11-dev libgmock-dev libgtest-dev libtomlplusplus-dev nlohmann-json3-dev
  ocl-icd-opencl-dev pocl-opencl-icd
)
test_packages=(clang-format-19 clang-tidy-19 clblast-tests clpeak python3-grpcio python3-pip python3-protobuf python3-setuptools python3-wheel python3-pytest python3-pytest-timeout shellcheck)

# With a conda client.
conda_build=(bazel=7.7.1 openjdk=21)
conda_headers=(cuda-version=13.0 cuda-cudart-dev=13.0.96 cuda-crt-dev_linux-64=13.0.88 opencl-headers=2025.06.13)
conda_lint=(buildifier=8.5.1 mypy=2.3.0 ruff=0.16.9)
conda_pocl=(pocl-cpu=7.1 ocl-icd=2.3.4)

# Without one.
plain_packages=(bazel-bootstrap opencl-c-headers python3-venv)
pip_headers=(nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88)
pip_lint=(mypy==2.3.0 ruff==0.16.9)

# A folder that needs more says so in its own needs.sh, which adds to the lists above. It may also
# add to `build_setups` and `test_setups` the names of functions that install and export something.
build_setups=()
test_setups=()
for needs in {deploy,interposer/*,scheduler/*,tests/*}/needs.sh; do
  # shellcheck source=/dev/null
  [[ ! -e $needs ]] || source "$needs"
done

say() { printf 'dev: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "installing packages needs root or sudo"
  fi
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local log
  log=$(mktemp)
  if ! "$@" >"$log" 2>&1; then
    tail -n 40 "$log" >&2
    die "failed: $* (the whole output is in $log)"
  fi
  rm "$log"
}

install_debian() {
  command -v apt-get >/dev/null || die "weir builds on Debian 12; this machine has no apt-get"
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing from Debian: ${missing[*]}"
  # One unreachable third-party source fails the update, and need not stop the install.
  as_root apt-get update -qq >&2 || true
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# cached NAME MAKER ARG...: prints the folder that `MAKER FOLDER ARG...` filled, now or earlier.
cached() {
  local name=$1 maker=$2 folder
  shift 2
  folder=$WEIR_CACHE/$name-$(sha256sum <<<"$maker $*" | cut -c1-12)
  mkdir -p "$WEIR_CACHE"
  (
    flock 9
    [[ ! -e $folder/.complete ]] || exit 0
    rm -rf "$folder"
    "$maker" "$folder" "$@" >&2 9>&-
    touch "$folder/.complete"
  ) 9>"$folder.lock"
  echo "$folder"
}

make_conda_env() {
  local folder=$1
  shift
  say "installing from conda-forge: $*"
  quietly "$conda" create -y -q -p "$folder" --override-channels -c conda-forge "$@"
}

make_venv() {
  local folder=$1
  shift
  say "installing from PyPI: $*"
  quietly /usr/bin/python3 -m venv "$folder"
  quietly "$folder/bin/pip" install "$@"
}

# debian_sources FOLDER PACKAGE...: unpacks Debian's sources. The system's apt lists are left alone.
debian_sources() {
  local work=$1
  shift
  mkdir -p "$work/lists/partial" "$work/sources"
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --format 'deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(RELEASE) main' \
    'Origin: Debian' 'Identifier: Packages' | sort -u >"$work/sources/debian.list"
  local apt=(apt-get -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
  quietly "${apt[@]}" update
  (cd "$work" && quietly "${apt[@]}" source "$@")
}

# Debian's Protobuf and abseil archives are not position independent, so they cannot go into the
# link library. This rebuilds the same versions.
make_pic_archives() {
  local folder=$1 work=$1/work
  shift
  say "rebuilding as position-independent code, once (a few minutes): $*"
  debian_sources "$work" "$@"
  local cmake=(cmake -G Ninja -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_POSITION_INDEPENDENT_CODE=ON
    '-DCMAKE_CXX_FLAGS=-ffunction-sections -fdata-sections' -DCMAKE_CXX_STANDARD=14)
  (
    cd "$work" || exit
    quietly "${cmake[@]}" -S abseil-*/ -B build-abseil -DBUILD_TESTING=OFF
    quietly ninja -C build-abseil
    quietly "${cmake[@]}" -S protobuf-*/ -B build-protobuf -Dprotobuf_BUILD_TESTS=OFF
    quietly ninja -C build-protobuf libprotobuf
    # One archive for all of abseil spares every link the order of its eighty parts.
    find build-abseil -name '*.o' -exec ar qcs "$folder/libabsl.a" {} +
    cp build-protobuf/libprotobuf.a "$folder"
    ln -s /usr/lib/x86_64-linux-gnu/lib{grpc++_unsecure,grpc_unsecure,gpr,upb,address_sorting,cares,z}.a "$folder"
  )
  rm -rf "$work"
}

source_of() { dpkg-query -W -f '${source:Package}=${source:Version}' "$1"; }

# Sets `bazel` and `conda`, and exports the folders that third_party/repositories.bzl reads.
setup_build() {
  conda=$(command -v micromamba || command -v mamba || command -v conda || true)
  local tools headers
  if [[ $conda ]]; then
    install_debian "${build_packages[@]}"
    tools=$(cached bazel make_conda_env "${conda_build[@]}")
    headers=$(cached headers make_conda_env "${conda_headers[@]}")
    export JAVA_HOME=$tools/lib/jvm
    export WEIR_CUDA_ROOT=$headers/targets/x86_64-linux WEIR_OPENCL_HEADERS=$headers/include/CL
    bazel=$tools/bin/bazel
  else
    install_debian "${build_packages[@]}" "${plain_packages[@]}"
    headers=$(cached headers make_venv "${pip_headers[@]}")
    WEIR_CUDA_ROOT=$(echo "$headers"/lib/python3*/site-packages/nvidia/cu13)
    export WEIR_CUDA_ROOT WEIR_OPENCL_HEADERS=/usr/include/CL
    bazel=/usr/bin/bazel
  fi
  WEIR_PIC_ARCHIVES=$(cached pic make_pic_archives "$(source_of libabsl-dev)" "$(source_of libprotobuf-dev)")
  export WEIR_PIC_ARCHIVES
  export bazel
  local setup
  for setup in "${build_setups[@]}"; do "$setup"; done
}

# Sets `linters`, a folder of programs, and exports WEIR_POCL7 where a second PoCL can be had.
setup_test() {
  install_debian "${test_packages[@]}"
  if [[ $conda ]]; then
    linters=$(cached lint make_conda_env "${conda_lint[@]}")/bin
    WEIR_POCL7=$(cached pocl make_conda_env "${conda_pocl[@]}")
    export WEIR_POCL7
  else
    linters=$(cached lint make_venv "${pip_lint[@]}")/bin
  fi
  export linters
  local setup
  for setup in "${test_setups[@]}"; do "$setup"; done
}

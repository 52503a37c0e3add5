# shellcheck shell=bash
# The cache outside the checkout, and the conda environments in it. Its folders are named after
# what made them, so that a second run, or a second checkout, installs nothing.

# Run as root, the tests start Python and PoCL as other users, to whom root's home is closed.
((EUID != 0)) || : "${WEIR_CACHE:=/var/cache/weir}"
WEIR_CACHE=$(realpath -m "${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}")
umask 022

say() { printf 'dev: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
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

# cached NAME MAKER ARG...: prints the folder that `MAKER FOLDER ARG...` filled, now or earlier.
# A change to the arguments or to the maker's own text makes a new one.
cached() {
  local name=$1 maker=$2 folder
  shift 2
  folder=$WEIR_CACHE/$name-$({ declare -f "$maker"; echo "$*"; } | sha256sum | cut -c1-12)
  mkdir -p "$WEIR_CACHE"
  (
    flock 9
    [[ ! -e $folder/.complete ]] || exit 0
    rm -rf "$folder"
    mkdir "$folder"
    "$maker" "$folder" "$@" >&2 9>&-
    touch "$folder/.complete"
  ) 9>"$folder.lock"
  echo "$folder"
}

# make_venv FOLDER PYTHON REQUIREMENT...
make_venv() {
  local folder=$1 python=$2
  shift 2
  say "installing from PyPI: $*"
  quietly "$python" -m venv "$folder"
  quietly "$folder/bin/pip" install "$@"
}

# make_conda_env FOLDER SPEC...
make_conda_env() {
  local folder=$1
  shift
  say "installing from conda-forge: $*"
  run_conda_client "$folder" "$WEIR_CACHE/downloads" "$@"
}

# The interpreter's real path holds its version, so an upgrade of the host makes a new venv.
run_conda_client() {
  local python client
  python=$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')
  # shellcheck disable=SC2154 # from pins.sh
  client=$(cached conda-client make_venv "$python" "$conda_client")
  quietly "$client/bin/python" -I tools/conda.py "$@"
}

# conda_env NAME: prints the environment that holds the list conda_NAME of pins.sh.
conda_env() {
  local -n specs=conda_$1
  cached "$1" make_conda_env "${specs[@]}"
}

# shellcheck shell=bash
# What weir needs of the machine that builds it. Each package named here has the same name in every
# supported release of Debian and Ubuntu.

# What the cache takes once `./dev test` has run, with some to spare.
cache_gib=8

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

has_venv() { python3 -c 'import ensurepip, venv' &>/dev/null; }

# missing_packages PACKAGE...: prints those that must be installed. Any Python on PATH will do.
missing_packages() {
  local package
  for package in "$@"; do
    case $package in
      python3-venv) has_venv ;;
      *) is_installed "$package" ;;
    esac || echo "$package"
  done
}

# cache_problems: prints a line for each reason that the cache's folder will not do.
cache_problems() {
  local folder=$WEIR_CACHE free used
  [[ $folder != *[!A-Za-z0-9/._+@-]* ]] ||
    echo "a cache path of letters, digits and ._+@- (it is '$folder'; set WEIR_CACHE)"
  until [[ -e $folder ]]; do folder=$(dirname "$folder"); done
  [[ -d $folder && -w $folder ]] || echo "a cache that it can write to (it cannot in $folder; set WEIR_CACHE)"
  free=$(df -Pk "$folder" | awk 'NR == 2 { print $4 }')
  ((free < cache_gib << 20)) || return 0
  used=$(du -sk "$WEIR_CACHE" 2>/dev/null | cut -f1) || true
  ((free + ${used:-0} >= cache_gib << 20)) ||
    echo "$cache_gib GiB for its cache ($folder has $((free >> 10)) MiB free; set WEIR_CACHE)"
}

# host_problems PACKAGE...: prints a line for each need that installing these will not meet.
host_problems() {
  [[ $(uname -sm) == "Linux x86_64" ]] || echo "Linux on x86-64 (this is $(uname -sm))"
  getconf GNU_LIBC_VERSION >/dev/null 2>&1 || echo "glibc (this machine has another C library)"
  if command -v python3 >/dev/null && ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' >/dev/null; then
    echo "Python 3.10 or later as python3 (it is $(python3 --version 2>&1))"
  fi
  if ! command -v apt-get >/dev/null; then
    echo "apt-get, as on Debian and Ubuntu (packages that are built there run here too)"
  elif (($# && $(id -u) != 0)) && ! command -v sudo >/dev/null; then
    echo "root or sudo, to install: $*"
  fi
  cache_problems
}

as_root() {
  if (($(id -u) == 0)); then "$@"; else sudo "$@"; fi
}

# check_host PACKAGE...: ends the command, naming all that the machine lacks to install these.
check_host() {
  local problems
  mapfile -t problems < <(host_problems "$@")
  ((${#problems[@]} == 0)) || die "building weir needs:$(printf '\n  - %s' "${problems[@]}")"
}

# install_on_host PACKAGE...
install_on_host() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  check_host "${missing[@]}"
  ((${#missing[@]})) || return 0
  say "installing on this machine: ${missing[*]}"
  as_root true || die "nothing was installed, since sudo refused"
  # One unreachable third-party source fails the update, and need not stop the install.
  as_root apt-get update -qq >&2 || true
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
  # A Python that has only now come may be too old.
  check_host "${missing[@]}"
}

prepare_host() { install_on_host python3-venv ca-certificates dpkg-dev; }

# shellcheck shell=bash
test_packages+=(python3-pyte)
test_setups+=(setup_prometheus_server)

# Unpacked and not installed, since the package would start a server on every interface.
unpack_debian() {
  local folder=$1
  shift
  say "unpacking from Debian: $*"
  mkdir -p "$folder"
  (
    cd "$folder" || exit
    apt-get download "$@" >/dev/null 2>&1 || { as_root apt-get update -qq; quietly apt-get download "$@"; }
    dpkg-deb --extract ./*.deb .
    rm ./*.deb
  )
}

setup_prometheus_server() {
  WEIR_PROMETHEUS=$(cached prometheus-server unpack_debian prometheus)/usr/bin
  export WEIR_PROMETHEUS
}

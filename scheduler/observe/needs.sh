# shellcheck shell=bash
build_packages+=(libcivetweb-dev libncurses-dev prometheus-cpp-dev)
build_setups+=(setup_prometheus_archive)

# Debian ships prometheus-cpp and its web server only as shared libraries. This rebuilds the same
# versions as one archive, without TLS, CGI or file serving.
make_prometheus_archive() {
  local folder=$1 work=$1/work
  shift
  say "rebuilding as a static library, once: $*"
  debian_sources "$work" "$@"
  (
    cd "$work" || exit
    local flags=(-c -O1 -fPIC -ffunction-sections -DNDEBUG -DUSE_IPV6 -DNO_SSL -DNO_CGI -DNO_FILES -DNO_CACHING)
    quietly gcc "${flags[@]}" civetweb-*/src/civetweb.c
    quietly g++ "${flags[@]}" civetweb-*/src/CivetServer.cpp \
      prometheus-cpp-*/{core/src,core/src/detail,pull/src}/*.cc
    ar qcs "$folder/libprometheus.a" ./*.o
  )
  rm -rf "$work"
}

setup_prometheus_archive() {
  WEIR_PROMETHEUS_ARCHIVE=$(cached prometheus make_prometheus_archive \
    "$(source_of prometheus-cpp-dev)" "$(source_of libcivetweb-dev)")
  export WEIR_PROMETHEUS_ARCHIVE
}

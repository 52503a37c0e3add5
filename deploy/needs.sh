# shellcheck shell=bash
# The build's own dpkg-dev and python3 are all that `./dev package` needs. These check its output.
test_packages+=(bash-completion mandoc python3-jsonschema python3-yaml systemd zsh)
test_setups+=(setup_cdi_schema)

# Installed, the package would bring some seventy Go libraries.
unpack_cdi_schema() {
  local folder=$1 package=$2
  mkdir -p "$folder"
  (
    cd "$folder" || exit
    quietly apt-get download "$package"
    dpkg-deb --fsys-tarfile ./*.deb | tar -x --transform 's|.*/||' --wildcards '*/schema/schema.json' '*/schema/defs.json'
    rm ./*.deb
  )
}

setup_cdi_schema() {
  WEIR_CDI_SCHEMA=$(cached cdi unpack_cdi_schema golang-github-container-orchestrated-devices-container-device-interface-dev)
  export WEIR_CDI_SCHEMA
}

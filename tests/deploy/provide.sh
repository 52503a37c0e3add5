#!/usr/bin/env bash
# provide.sh systemd|kubernetes: installs, once, what a slow test needs, and prints its folder.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tools/setup.sh
source tools/setup.sh

# make_debian_tree FOLDER RELEASE PACKAGES: a system that can boot, from the mirror that apt uses.
make_debian_tree() {
  local folder=$1 release=$2 mirror
  say "installing a small Debian to boot, once (a few minutes)"
  # shellcheck disable=SC2016 # apt expands this
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" 'Label: Debian' | sort -u | sed -n 1p)
  quietly debootstrap --variant=minbase "--include=$3" "$release" "$folder" "$mirror"
  rm "$folder"/var/cache/apt/archives/*.deb
}

case $1 in
  systemd)
    install_debian debootstrap systemd-container
    cached debian make_debian_tree bookworm systemd,dbus,musl
    ;;
  kubernetes)
    conda=$(command -v micromamba || command -v mamba || command -v conda)
    cached kubernetes make_conda_env kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
    ;;
  *) die "usage: provide.sh systemd|kubernetes" ;;
esac

#!/usr/bin/env bash
# provide.sh systemd|kubernetes: installs, once, what a slow test needs, and prints its folder.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tools/setup.sh
source tools/setup.sh

# make_debian_tree FOLDER RELEASE PACKAGES: a system that can boot.
make_debian_tree() {
  local folder=$1 release=$2 mirror
  say "installing a small Debian to boot, once (a few minutes)"
  mirror=$(debian_mirror "$folder/work")
  quietly debootstrap --variant=minbase "--include=$3" "$release" "$folder" "$mirror"
  rm -r "$folder/work" "$folder"/var/cache/apt/archives/*.deb
}

case $1 in
  systemd)
    install_on_host debootstrap systemd-container
    cached system make_debian_tree "$debian_release" systemd,dbus,musl
    ;;
  kubernetes) conda_env kubernetes ;;
  *) die "usage: provide.sh systemd|kubernetes" ;;
esac

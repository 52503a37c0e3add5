# shellcheck shell=bash
# shellcheck disable=SC2154 # pins.sh sets `debian_release`
# Fetches from one Debian release, whatever the host is. This needs no root, and neither reads nor
# changes what the host has installed.

# private_apt WORK ARG...: the host's apt-get, with its proxies, but with its state in WORK.
private_apt() {
  local work=$1
  shift
  mkdir -p "$work/lists/partial" "$work/archives/partial"
  touch "$work/status"
  cat >"$work/apt.conf" <<END
#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
Dir::Cache "$work";
Dir::State::Lists "$work/lists";
Dir::State::status "$work/status";
Dir::Etc::Preferences "/dev/null";
Dir::Etc::PreferencesParts "/dev/null";
Debug::NoLocking "true";
Acquire::Languages "none";
Acquire::Retries "3";
END
  apt-get -c "$work/apt.conf" "$@"
}

# debian_mirror WORK: prints the host's own Debian mirror or, where it has none, debootstrap's.
debian_mirror() {
  local work=$1 mirror=${WEIR_DEBIAN_MIRROR:-}
  if [[ ! $mirror ]]; then
    # One unreachable third-party source fails the update, and does not matter here.
    private_apt "$work" update >/dev/null 2>&1 || true
    # shellcheck disable=SC2016 # apt expands this
    mirror=$(private_apt "$work" indextargets --format '$(REPO_URI)' 'Label: Debian' | sed '/^cdrom:/d' | sed -n 1p)
  fi
  if [[ ! $mirror ]]; then
    (cd "$work" && quietly private_apt "$work" download debootstrap)
    mirror=$(dpkg-deb --fsys-tarfile "$work"/debootstrap_*.deb | tar -x -O ./usr/sbin/debootstrap |
      sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p')
  fi
  echo "${mirror:?found no Debian mirror: name one in WEIR_DEBIAN_MIRROR}"
}

# debian_apt WORK ARG...: apt-get on the pinned release, in the folder WORK.
#
# The release's key is in the tree because Ubuntu 22.04's debian-archive-keyring predates it.
debian_apt() {
  local work=$1 mirror
  shift
  local apt=(private_apt "$work" -o "Dir::Etc::SourceList=$work/debian.list" -o Dir::Etc::SourceParts=/dev/null)
  if [[ ! -e $work/debian.list ]]; then
    mirror=$(debian_mirror "$work/host")
    install -D -m 644 tools/debian-release-key.asc "$work/key.asc"
    printf '%s\n' {deb,deb-src}" [arch=amd64 signed-by=$work/key.asc] $mirror $debian_release main" >"$work/debian.list"
    quietly "${apt[@]}" update --error-on=any
  fi
  (cd "$work" && quietly "${apt[@]}" "$@")
}

# unpack_debs FOLDER FILE...
unpack_debs() {
  local file
  for file in "${@:2}"; do dpkg-deb --extract "$file" "$1"; done
}

# make_debian_programs FOLDER RELEASE PROGRAMS FILES: unpacks two lists of packages, the first with
# what it depends on. In commands/, those that the tests run start on the release's own C library.
make_debian_programs() {
  local folder=$1 work=$1/work programs files file
  local libraries=$folder/lib/x86_64-linux-gnu:$folder/usr/lib/x86_64-linux-gnu
  libraries+=:$folder/usr/lib/x86_64-linux-gnu/blas:$folder/usr/lib/x86_64-linux-gnu/systemd
  read -ra programs <<<"$3"
  read -ra files <<<"$4"
  say "unpacking from Debian $2: $3 $4"
  debian_apt "$work" install --download-only --no-install-recommends --yes "${programs[@]}"
  debian_apt "$work" download "${files[@]}"
  unpack_debs "$folder" "$work"/*.deb "$work"/archives/*.deb
  mkdir "$folder/commands"
  for file in "$folder"/usr/bin/{clblast_test_*,mandoc,prometheus,promtool,systemd-analyze}; do
    printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' \
      "$folder/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$libraries" "$file" |
      install /dev/stdin "$folder/commands/${file##*/}"
  done
  rm -rf "$work"
}

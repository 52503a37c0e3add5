#!/usr/bin/env bash
# package.sh FOLDER: makes the .deb, the RPM, the tarball and the wheel there, from dist/.
# `./dev package` runs it.
#
# WEIR_REVISION is the packages' revision, by default 1. The same dist/ and commit give the same bytes.
set -euo pipefail
shopt -s inherit_errexit
umask 022
mkdir -p "$1"
out=$(readlink -f "$1")
cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=tools/setup.sh
source tools/setup.sh
setup_build

release=$(dist/bin/weir --version)
release=${release#weir }
revision=${WEIR_REVISION:-1}
version=$release-$revision
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# make_tree FOLDER: dist/, with what all packages add to it.
make_tree() {
  local tree=$1
  cp -r dist "$tree"
  chmod a-x "$tree"/lib/weir/*.so
  "$WEIR_TOOLCHAIN/bin/python" -B -m deploy.manual dist/bin/weir "$tree/share"
  gzip -9n "$tree"/share/man/man1/*
  install -D -m 644 -t "$tree/share/doc/weir" ./*.md docs/*.md
  install -D -m 644 -t "$tree/share/weir/kubernetes" deploy/kubernetes/*
  # The libraries that are linked in statically ask that their notices go with the binaries.
  cat - "$WEIR_LIBRARIES/NOTICES" <<<"weir's programs and libraries contain code from the Debian packages below." \
    >"$tree/share/doc/weir/copyright"
}

make_tarball() {
  local tree=$1 name=weir-$release
  install deploy/install.sh "$tree"
  tar -c -C "$tree" --transform "s,^\.,$name," --sort=name --owner=0 --group=0 --numeric-owner \
    --mtime="@$SOURCE_DATE_EPOCH" . | gzip -n >"$out/$name-linux-x86_64.tar.gz"
  rm "$tree/install.sh"
}

# make_root TREE FOLDER: the files as the .deb and the RPM install them.
make_root() {
  local tree=$1 root=$2
  install -D -m 644 -t "$root/etc/weir" dist/share/weir/weir.toml
  install -D -m 644 deploy/containers/cdi.json "$root/etc/cdi/weir.json"
  mv "$tree" "$root/usr"
}

# Prints the file, with scriptlets.sh in the place of each line that reads it.
with_scriptlets() { sed -e '\,^\. deploy/scriptlets.sh$,{r deploy/scriptlets.sh' -e 'd}' "$1"; }

make_rpm() {
  local root=$1 tools
  tools=$(conda_env rpm)
  with_scriptlets deploy/rpm/weir.spec >"$work/weir.spec"
  PATH=$tools/bin:$PATH quietly rpmbuild -bb --target x86_64-linux --define "_topdir $work/rpm" \
    --define "_tmppath $work" --define "_dbpath $work/rpm/db" \
    --define "version $release" --define "revision $revision" --define "tree $root" "$work/weir.spec"
  mv "$work"/rpm/RPMS/x86_64/*.rpm "$out"
}

# It changes the root, so it comes last.
make_deb() (
  local root=$1 script
  mkdir "$root/DEBIAN" "$work/debian"
  mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
  for script in postinst prerm postrm; do
    with_scriptlets "deploy/debian/$script" >"$root/DEBIAN/$script"
    chmod 755 "$root/DEBIAN/$script"
  done
  find "$root/etc" -type f -printf '/etc/%P\n' | sort >"$root/DEBIAN/conffiles"

  cp deploy/debian/control "$work/debian"
  cd "$work"
  printf 'weir (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' "$version" "$release" \
    "$(sed -n 's/^Maintainer: //p' debian/control)" "$(date -Rud "@$SOURCE_DATE_EPOCH")" >debian/changelog
  gzip -9n <debian/changelog >root/usr/share/doc/weir/changelog.Debian.gz
  (cd root && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  quietly dpkg-gencontrol -Proot
  quietly dpkg-deb --root-owner-group -Zgzip -z6 --build root "$out"
)

make_tree "$work/tree"
make_tarball "$work/tree"
make_root "$work/tree" "$work/root"
make_rpm "$work/root"
make_deb "$work/root"
cp dist/share/weir/python/*.whl "$out"
say "built in $1: $(cd "$out" && echo *)"

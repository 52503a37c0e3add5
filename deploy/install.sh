#!/bin/sh
# install.sh [PREFIX]: copies the tarball's tree into PREFIX, by default /usr/local.
#
# Each file takes its place in one step, and folders are never replaced. So running programs keep
# the old libraries, one that starts meanwhile gets a whole file, and containers keep their mounts.
set -eu
umask 022
prefix=${1:-/usr/local}
case $prefix in
  [!/]* | *[!A-Za-z0-9/._+-]*)
    echo "install.sh: the prefix must be an absolute path of letters, digits and ._+-, not '$prefix'" >&2
    exit 2
    ;;
esac
cd "$(dirname "$(readlink -f "$0")")"

find bin include lib share -type f | while read -r file; do
  draft=$prefix/$file.new
  mkdir -p "${draft%/*}"
  rm -f "$draft"
  case $file in
    */weir.service) sed "s,=/usr/bin/,=$prefix/bin/," "$file" >"$draft" ;;
    */cdi.json) sed "/hostPath/s,\"/usr/,\"$prefix/," "$file" >"$draft" ;;
    *) install -m "$([ -x "$file" ] && echo 755 || echo 644)" "$file" "$draft" ;;
  esac
  mv -f "$draft" "$prefix/$file"
done

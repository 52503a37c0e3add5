# shellcheck shell=sh
# What the .deb and the RPM both do on the node. package.sh copies this into their scripts.

has_systemd() { [ -d /run/systemd/system ]; }

reload_systemd() {
  if has_systemd; then systemctl --system daemon-reload || true; fi
}

# restart_daemon COMMAND...: after an install or an upgrade.
restart_daemon() {
  has_systemd || return 0
  systemd-tmpfiles --create weir.conf || true
  reload_systemd
  # A restart on a config that is refused would leave the node with no daemon at all.
  if /usr/bin/weir daemon --check >/dev/null; then
    "$@" || true
  else
    echo "weir: the daemon is left as it was; fix the config, then: systemctl restart weir" >&2
  fi
}

# Left there, the entry would make every program on the node print the loader's complaint.
# Entries are separated by spaces or colons, and `sed -i` replaces the file in one step.
stop_preloading() {
  list=/etc/ld.so.preload
  entry='(^|[[:space:]:])(/usr)?/lib/weir/libweir\.so([[:space:]:]|$)'
  grep -Eqs "$entry" "$list" || return 0
  echo "weir: taking the interposer out of $list"
  sed -E -i --follow-symlinks -e ':again' -e "s,$entry,\\1," -e 't again' -e '/^[[:space:]:]*$/d' "$list"
  [ -s "$list" ] || rm "$list"
}

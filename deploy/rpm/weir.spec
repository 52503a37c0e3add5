# package.sh defines `version`, `revision` and `tree`. The files go in as they are.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
# Every rpm can read this.
%global _binary_payload w6.gzdio
%global _buildhost localhost
%global use_source_date_epoch_as_buildtime 1
%global build_mtime_policy clamp_to_source_date_epoch
%global source_date_epoch_from_changelog 0

Name: weir
Version: %{version}
Release: %{revision}
Summary: GPU scheduler that shares a device among programs by priority
License: see /usr/share/doc/weir/copyright
AutoReqProv: no
Requires: libc.so.6(GLIBC_2.17)(64bit)
Requires(post): /usr/bin/systemctl /usr/bin/systemd-sysusers
Requires(preun): /usr/bin/systemctl grep sed

%description
weir lets unmodified CUDA and OpenCL programs share a GPU. An inference
server keeps nearly the latency that it has alone, while training jobs use
the time that it leaves free.

%install
cp -r %{tree}/. %{buildroot}

# In each scriptlet, $1 is the number of versions that will be installed.
%post
. deploy/scriptlets.sh
systemd-sysusers weir.conf || exit
# An operator's `systemctl disable` outlasts an upgrade.
[ "$1" != 1 ] || systemctl --quiet enable weir.service
restart_if_wanted() {
  if systemctl --quiet is-enabled weir.service; then
    systemctl restart weir.service
  else
    systemctl try-restart weir.service
  fi
}
restart_daemon restart_if_wanted

%preun
. deploy/scriptlets.sh
# An upgrade stops nothing: the old daemon serves until the new files are in place.
[ "$1" = 0 ] || exit 0
if has_systemd; then systemctl stop weir.service; fi
systemctl --quiet disable weir.service
stop_preloading

%postun
. deploy/scriptlets.sh
[ "$1" != 0 ] || reload_systemd

%files
%dir /etc/weir
%config(noreplace) /etc/weir/weir.toml
%config(noreplace) /etc/cdi/weir.json
/usr/bin/*
/usr/include/*
/usr/lib/weir
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/lib/tmpfiles.d/*
/usr/share/weir
/usr/share/bash-completion/completions/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/weir
%doc /usr/share/man/man1/*

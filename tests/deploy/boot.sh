#!/bin/sh
# boot.sh TREE SCRATCH [NSPAWN-FLAG...]: boots a throw-away copy of a Debian tree.
# It runs as the first process of its own pid, mount, cgroup and network namespaces.
set -eu
tree=$1 scratch=$2
shift 2
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs "$scratch"
cd "$scratch"
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$tree,upperdir=upper,workdir=work" root
exec systemd-nspawn --directory=root --boot --register=no --keep-unit --private-network \
  --link-journal=no --console=passive "$@"

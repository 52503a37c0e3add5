"""The packages' whole life under a real systemd. Each test boots a fresh system."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.cuda.support import WATCH
from tests.deploy.machine import TENANT, Machine
from tests.deploy.packages import RPM, build, output, provide
from tests.support import ROOT
from tests.support.process import eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.fake_only,
    pytest.mark.timeout(1500),
    pytest.mark.skipif(os.geteuid() != 0, reason="booting a container needs root"),
]

CONFIG = "/etc/weir/weir.toml"
LIBRARY = "/usr/lib/weir/libweir.so"
MANIFESTS = ROOT / "deploy/kubernetes"
FLOOD = "repeat 0; launch null work 8 50; sync; pause 2000"
ALICE, BOB = 1501, 1502


@pytest.fixture(scope="module")
def tree():
    return provide("systemd")


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return build(tmp_path_factory.mktemp("newer"), revision=2)


@pytest.fixture
def bare_machine(tree, tmp_path, packages, newer):
    machine = Machine(
        tree, tmp_path, old=packages.deb.parent, new=newer.deb.parent, rpm=RPM.parents[1]
    )
    try:
        machine.wait_for_boot()
        machine.run(f"useradd --uid {ALICE} alice; useradd --uid {BOB} bob")
        yield machine
        # Shown with a failure.
        print(machine.run("journalctl --unit=weir --no-pager; weir status 2>&1 || true"))
    finally:
        machine.close()


@pytest.fixture
def machine(bare_machine):
    bare_machine.run("dpkg --install /srv/old/*.deb; usermod --append --groups weir alice")
    return bare_machine


def is_held(machine, tenant):
    """A tier's floor may open the gates again, though rarely."""
    machine.sees(tenant, state="held")
    return eventually(lambda: tenant.stands_still(seconds=10 * WATCH), "the tenant to stop")


def start_pair(machine):
    """Alice's server in the middle of a request, and Bob's trainer held beneath it."""
    trainer = machine.start("trainer", "bob", prefix="weir run --class background --")
    server = machine.start("server", "alice", prefix="weir run --class realtime --")
    machine.sees(trainer, uid=BOB, **{"class": "background"})
    machine.sees(server, uid=ALICE, **{"class": "realtime"})
    trainer.begin(FLOOD)
    trainer.advances(by=16)
    server.do("meet null request go")
    assert is_held(machine, trainer)
    return server, trainer


def finish_pair(server, trainer):
    server.ask("raise go")
    server.has_met("request")
    trainer.advances(by=40)
    trainer.ask("stop")
    trainer.completes()
    server.finish()
    trainer.finish()


def replace_daemon(machine, script):
    old = machine.show("weir", "MainPID")
    machine.run(script)
    eventually(lambda: machine.show("weir", "MainPID") not in (old, "0"), "another daemon")
    eventually(lambda: machine.show("weir", "ActiveState") == "active", "it to be ready")


def test_it_installs_confined_and_schedules_two_users(machine):
    assert machine.run("systemctl is-enabled weir; systemctl is-active weir") == "enabled\nactive"
    pid = machine.show("weir", "MainPID")
    status = dict(re.findall(r"(\w+):\s+(\S+)", machine.run(f"cat /proc/{pid}/status")))
    assert status["Uid"] == machine.run("id -u weir") != "0"
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert not machine.succeeds("grep -q ' 0A ' /proc/net/tcp /proc/net/tcp6")
    verdict = machine.run("systemd-analyze security weir.service").splitlines()[-1]
    print(verdict)
    assert float(re.search(r"weir.service: ([\d.]+)", verdict)[1]) <= 2.5

    pair = start_pair(machine)
    assert "group weir" in machine.run("runuser -u bob -- weir run --class realtime -- true", 1)
    finish_pair(*pair)


@pytest.mark.parametrize(("signal", "cause"), [("KILL", "'signal'"), ("STOP", "'watchdog'")])
def test_it_comes_back_with_its_holds(machine, signal, cause):
    server, trainer = start_pair(machine)
    paused = machine.start("paused", "alice", prefix="weir run --class realtime --")
    machine.sees(paused)
    machine.run(f"weir hold {paused.pid}")
    folder = machine.run("stat -c %i /run/weir")

    replace_daemon(machine, f"systemctl kill --kill-who=main --signal={signal} weir")

    assert machine.show("weir", "NRestarts") == "1"
    eventually(lambda: cause in machine.run("journalctl --unit=weir"), "the cause in the journal")
    assert machine.run("stat -c %i /run/weir") == folder
    machine.sees(paused, state="held")
    assert is_held(machine, trainer)
    finish_pair(server, trainer)


def test_a_reload_applies_rules_and_a_bad_one_changes_nothing(machine):
    by_cgroup = machine.start("notebook", "alice", prefix="weir run --")
    by_user = machine.start("other", "bob", prefix="weir run --")
    machine.sees(by_cgroup, **{"class": "normal"})
    daemon = machine.show("weir", "MainPID")
    rules = """version = 1
        [[rule]]
        cgroup = "/system.slice/notebook.service"
        give = "background"
        [[rule]]
        user = "bob"
        give = "realtime"
    """
    machine.write(CONFIG, rules)
    machine.run("systemctl reload weir")
    machine.sees(by_cgroup, **{"class": "background"})
    machine.sees(by_user, **{"class": "realtime"})

    machine.write(CONFIG, "version = 1\npolcy = 'fair'\n")
    machine.run("systemctl reload weir", status=1)
    eventually(lambda: f"{CONFIG}:2" in machine.run("journalctl --unit=weir"), "the line")
    machine.sees(by_cgroup, **{"class": "background"})

    assert "left as it was" in machine.run("dpkg --install /srv/new/*.deb 2>&1")
    assert machine.show("weir", "MainPID") == daemon


def test_it_sees_other_users_nice_values(machine):
    machine.run("weir policy nice")
    # A process inherits the nice value of the test run, unless its unit says otherwise.
    trainer = machine.start("trainer", "alice", "Nice=19", prefix="weir run --")
    server = machine.start("server", "bob", "Nice=0", prefix="weir run --")
    trainer.begin(FLOOD)
    server.do("meet null request go")
    assert is_held(machine, trainer)
    finish_pair(server, trainer)


def test_the_sandbox_allows_metrics_and_nvml(machine):
    """What ExecStartPost runs is confined as the daemon is."""
    machine.run("cp /srv/tests/observe/libnvidia-ml.so.1 /usr/lib")
    machine.run("echo compute 0 1 4096 >/etc/nvml; mknod -m 666 /dev/nvidiactl c 1 3")
    machine.write(
        "/etc/systemd/system/weir.service.d/override.conf",
        """[Service]
        Environment="WEIR_DAEMON_FLAGS=--metrics 127.0.0.1:9753" FAKE_NVML=/etc/nvml
        ExecStartPost=sh -ec 'cat /dev/nvidiactl; weir status --json >/run/weir/seen'
        """,
    )
    machine.run("systemctl daemon-reload; systemctl restart weir")

    [process] = json.loads(machine.run("cat /run/weir/seen"))["unmanaged"]
    assert (process["pid"], process["name"]) == (1, "systemd")
    assert machine.show("weir", "DeviceAllow") == ""
    get = r"exec 3<>/dev/tcp/127.0.0.1/9753; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3"
    assert "weir_" in machine.run("bash -e", stdin=get)


def test_an_upgrade_leaves_jobs_running_and_keeps_the_config(machine):
    machine.run(f"echo '# ours' >>{CONFIG}; echo {LIBRARY} >/etc/ld.so.preload")
    server, trainer = start_pair(machine)

    replace_daemon(machine, "dpkg --install /srv/new/*.deb")

    assert machine.run("dpkg-query --show weir").endswith("-2")
    assert f"{LIBRARY} (deleted)" in machine.run(f"cat /proc/{trainer.pid}/maps")
    assert machine.run(f"tail -n 1 {CONFIG}; cat /etc/ld.so.preload") == f"# ours\n{LIBRARY}"
    machine.sees(server, state="running")
    assert is_held(machine, trainer)
    finish_pair(server, trainer)


def test_an_upgrade_does_not_start_a_disabled_daemon(machine):
    machine.run("systemctl disable --now weir; dpkg --install /srv/new/*.deb")
    assert machine.show("weir", "UnitFileState") == "disabled"
    assert machine.show("weir", "ActiveState") == "inactive"


def test_a_container_that_starts_before_the_daemon(machine):
    """The container is a mount namespace, with the edits that the CDI spec orders."""
    spec = json.loads(machine.run("cat /etc/cdi/weir.json"))
    mounts = [f"{m['hostPath']}:{m['containerPath']}" for m in spec["containerEdits"]["mounts"]]
    [device] = [device for device in spec["devices"] if device["name"] == "background"]
    machine.run("systemctl stop weir; touch /etc/ld.so.preload")
    contained = machine.start(
        "contained",
        "bob",
        f"BindReadOnlyPaths={' '.join(mounts)}",
        f"Environment={' '.join(device['containerEdits']['env'])}",
    )
    machine.run("systemctl start weir")
    machine.sees(contained, **{"class": "background"})


def test_a_whole_node_leaves_setuid_and_musl_programs_alone(machine, tmp_path_factory):
    machine.write("/etc/ld.so.preload", f"{LIBRARY}\n")
    # The loader ignores a setuid program's LD_LIBRARY_PATH.
    machine.run(f"cp -L /srv/tests/fake-cuda/* /usr/lib; ldconfig; install -m 4755 {TENANT} /opt")
    setuid = machine.start("setuid", "bob", program="/opt/tenant")
    setuid.do("launch null work 4; sync")
    plain = machine.start("plain", "bob")
    machine.sees(plain, **{"class": "normal"})
    maps = machine.run(f"cat /proc/{setuid.pid}/maps")
    assert LIBRARY in maps
    assert "libweir-link" not in maps
    assert setuid.completes() == 4

    program = tmp_path_factory.mktemp("musl") / "exit7"
    flags = ["-nostdlib", "-pie", "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1"]
    exit7 = ".globl _start; _start: mov $60, %eax; mov $7, %edi; syscall\n"
    output("gcc", *flags, "-o", program, "-x", "assembler", "-", input=exit7)
    machine.run("base64 -d >/opt/exit7; chmod +x /opt/exit7", stdin=output("base64", program))
    assert machine.run("/opt/exit7", status=7) == ""
    assert machine.run("weir run -- /opt/exit7", status=7) == ""


def test_it_removes_and_purges_cleanly(bare_machine):
    machine = bare_machine
    listing = "find /etc /usr /run /var/lib/systemd -xdev | grep -i weir || true"
    assert machine.run(listing) == ""
    machine.run("dpkg --install /srv/old/*.deb; usermod --append --groups weir alice")
    other = machine.run("ls /usr/lib/*/libm.so.6")
    machine.write("/etc/ld.so.preload", f"{other}:{LIBRARY}\n{LIBRARY}\n")
    server, trainer = start_pair(machine)

    assert "ld.so:" not in machine.run("dpkg --remove weir 2>&1")

    assert machine.run("cat /etc/ld.so.preload").strip(":") == other
    assert machine.show("weir", "ActiveState") == "inactive"
    assert machine.succeeds(f"test -s {CONFIG}")
    trainer.advances(by=40)
    finish_pair(server, trainer)

    machine.run("dpkg --install /srv/old/*.deb; weir status")
    machine.write("/etc/ld.so.preload", f"{LIBRARY}\n")
    assert "warning" not in machine.run("dpkg --purge weir 2>&1")
    assert not machine.succeeds("test -e /etc/ld.so.preload")
    assert machine.run(listing) == ""


def test_the_rpm_installs_upgrades_and_goes_as_the_deb_does(bare_machine):
    machine = bare_machine
    # This rpm finds its own files where it was installed, and knows nothing of what dpkg installed.
    machine.run(f"mkdir -p {RPM.parents[2]}; ln -s /srv/rpm {RPM.parents[1]}")
    rpm = f"{RPM} --dbpath /var/lib/rpm --define '_tmppath /var/tmp' --nodeps"
    machine.run(f"{rpm} --install /srv/old/*.rpm; usermod --append --groups weir alice")
    assert machine.run("systemctl is-enabled weir; systemctl is-active weir") == "enabled\nactive"
    machine.write("/etc/ld.so.preload", f"{LIBRARY}\n")
    server, trainer = start_pair(machine)

    replace_daemon(machine, f"{rpm} --upgrade /srv/new/*.rpm")
    assert machine.run("cat /etc/ld.so.preload") == LIBRARY
    assert is_held(machine, trainer)

    daemon = machine.show("weir", "MainPID")
    machine.write(CONFIG, "version = 1\npolcy = 'fair'\n")
    assert "left as it was" in machine.run(f"{rpm} --upgrade --oldpackage /srv/old/*.rpm 2>&1")
    assert machine.show("weir", "MainPID") == daemon

    machine.write(CONFIG, "version = 1\n")
    machine.run(f"systemctl disable --now weir; {rpm} --upgrade /srv/new/*.rpm")
    assert machine.show("weir", "UnitFileState") == "disabled"
    assert machine.show("weir", "ActiveState") == "inactive"

    machine.run("systemctl enable --now weir")
    assert "ld.so:" not in machine.run(f"{rpm} --erase weir 2>&1")
    assert machine.show("weir", "ActiveState") == "inactive"
    left = machine.run("find /etc /usr -xdev -name '*weir*' -o -name ld.so.preload")
    assert left.split() == ["/etc/weir", f"{CONFIG}.rpmsave"]
    finish_pair(server, trainer)


def test_the_tarball_installs_as_the_manual_says(bare_machine):
    machine = bare_machine
    machine.run("cd /tmp; tar -xf /srv/old/*.tar.gz; weir-*/install.sh")
    machine.run("systemd-sysusers weir.conf; systemd-tmpfiles --create weir.conf")
    machine.run("systemctl enable --now weir; usermod --append --groups weir alice")
    server, trainer = start_pair(machine)
    replace_daemon(
        machine, "/tmp/weir-*/install.sh; systemctl daemon-reload; systemctl restart weir"
    )
    assert is_held(machine, trainer)
    finish_pair(server, trainer)


def test_the_daemonset_as_a_kubelet_would_run_it(bare_machine):
    """Slices stand in for pods. The commands, users, config and mounts are the manifests' own."""
    machine = bare_machine
    manifests = yaml.safe_load_all((MANIFESTS / "daemonset.yaml").read_text())
    _, config, daemonset = manifests
    spec = daemonset["spec"]["template"]["spec"]
    [init], [daemon] = spec["initContainers"], spec["containers"]
    user = daemon["securityContext"]["runAsUser"]
    as_daemon = f"setpriv --reuid={user} --regid={user} --clear-groups /weir/bin/weir"
    machine.write(CONFIG, config["data"]["weir.toml"])
    machine.run("mkdir /weir /opt/weir /run/weir /run/cdi; touch /etc/ld.so.preload")
    machine.run("tar -xf /srv/old/*.tar.gz -C /weir --strip-components=1")
    machine.run("ln -s /opt/weir/bin/weir /usr/bin")

    def start_daemon():
        machine.run(f"setpriv --bounding-set=-all,+chown {shlex.join(init['command'])}")
        machine.run(
            "systemd-run --unit=daemon --collect --slice=kubepods-pod0_0.slice "
            f"unshare --cgroup {as_daemon} {shlex.join(daemon['args'])}"
        )

    start_daemon()
    assert '"hostPath": "/opt/weir/lib/weir"' in machine.run("cat /run/cdi/weir.json")
    pod = yaml.safe_load((MANIFESTS / "pod.yaml").read_text())["spec"]
    volumes = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    container = ["Environment=WEIR_CLASS=realtime"] + [
        f"BindReadOnlyPaths={Path(volumes[m['name']], m.get('subPath', ''))}:{m['mountPath']}"
        for m in pod["containers"][0]["volumeMounts"]
    ]
    pods = {
        "background": "kubepods-besteffort-pod1_1.slice",
        "normal": "kubepods-burstable-pod2_2.slice",
        "realtime": "kubepods-pod3_3.slice",
    }
    tenants = {c: machine.start(c, "root", f"Slice={at}", *container) for c, at in pods.items()}

    # A new image rolls out.
    machine.run("systemctl stop daemon")
    start_daemon()
    for given, tenant in tenants.items():
        machine.sees(tenant, **{"class": given})

    root_in = "systemd-run --quiet --pipe --slice={} weir policy fair".format
    assert "admin_cgroup" in machine.run(root_in(pods["realtime"]), status=1)
    assert machine.run(root_in("system.slice")) == "fair"
    # As `kubectl exec` does.
    own = "/sys/fs/cgroup" + machine.show("daemon", "ControlGroup")
    machine.run(f"echo $$ >{own}/cgroup.procs; {as_daemon} reload")

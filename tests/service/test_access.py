"""Classes, rules and privacy, between real users."""

import os
import select
from pathlib import Path

import pytest

from tests.service import wire
from tests.service.site import ALICE, BOB, DAEMON, as_user, needs_root
from tests.support.process import eventually

pytestmark = needs_root
TEAM = 60010


def test_a_rule_allows_a_class_and_a_reload_takes_it_back(site):
    classes = "[class.inference]\npriority = 50\n"
    site.serve(classes + f'[[rule]]\ngroup = {TEAM}\nallow = "inference"')
    member = site.neighbour_as(as_user(ALICE, TEAM), "--class", "inference")
    site.tenant(member, priority=50)
    for user, claimed in [(as_user(ALICE, TEAM), "realtime"), (as_user(BOB), "inference")]:
        done = site.weir_as(user, "run", "--class", claimed, "--", "true")
        assert done.returncode == 1 and f"may not claim class {claimed}" in done.stderr
    site.reload(classes)
    assert "may not claim" in site.tenant(member, priority=0)["note"]


def test_a_rule_beats_the_claim_and_the_owner_but_not_an_admin(site):
    site.serve(f'[class.low]\npriority = -5\nmemory = "1G"\n[[rule]]\nuser = {ALICE}\ngive = "low"')
    tenant = site.neighbour_as(as_user(ALICE), "--class", "realtime", "--memory", "2G", cap="50%")
    assert "a rule gives it class low" in tenant.stderr
    site.tenant(tenant, priority=-5, memory_limit_bytes=1 << 30, cap=0.5)
    shown = site.weir_as(as_user(ALICE), "run", "--", "printenv", "WEIR_MEMORY_BYTES")
    assert (shown.stdout, shown.stderr) == (f"{1 << 30}\n", "")
    assert "a rule gives" in site.weir_as(as_user(ALICE), "set", tenant.pid, "--priority", 0).stderr
    assert site.weir_as(as_user(ALICE), "set", tenant.pid, "--memory", "512M").returncode == 0
    site.tenant(tenant, memory_limit_bytes=512 << 20)
    site.weir("set", tenant.pid, "--class", "realtime")
    site.tenant(tenant, priority=100)


def test_the_admins_group_is_the_configs(site):
    site.serve(f"admin_group = {TEAM}")
    for words in (["policy", "fair"], ["reload"]):
        assert f"or the group {TEAM}" in site.weir_as(as_user(ALICE), *words).stderr
        assert site.weir_as(as_user(ALICE, TEAM), *words).returncode == 0


def test_others_see_nothing_of_a_command_line(site):
    site.serve()
    site.join(ALICE, name="train --key=secret", job="secret", cap="secret").reply()
    assert str(site.status_as(ALICE)).count("secret") == str(site.status()).count("secret") == 3
    [seen] = site.status_as(BOB)["tenants"]
    assert seen["name"] == "train ..." and "secret" not in str(seen)


def test_a_job_is_its_owners_and_a_new_name_lifts_no_hold(site):
    def is_held(tenant):
        return bool(wire.parse(tenant.reply()).get(2))

    site.serve()
    alices = site.neighbour_as(as_user(ALICE), "--job", "j")
    site.tenant(alices)
    site.weir("hold", alices.pid)
    bobs = site.join(BOB, job="j")
    assert not is_held(bobs)
    site.weir("hold", os.getpid(), "--timeout", "0s", check=False)
    bobs.socket.close()
    assert is_held(site.join(BOB, job="another"))


def test_weights_and_processes_crowd_nobody_out(site):
    """Each of them is always busy, and obeys. The daemon's own accounts tell who had the device."""
    site.serve()
    crowd = [site.join(ALICE, weight=10000, job=f"j{n}") for n in range(4)]
    tenants = {tenant: 0 for tenant in [*crowd, site.join(BOB)]}

    def seconds():
        for tenant in tenants:
            if select.select([tenant.socket], [], [], 0)[0]:
                tenant.receive()
            if tenant.messages:
                tenants[tenant] = wire.parse(tenant.messages.pop())[1]
                tenant.messages.clear()
            tenant.send(wire.report(True, tenants[tenant]))
        shown = site.status()["tenants"]
        used = [sum(t["device_seconds"] for t in shown if t["uid"] == u) for u in (ALICE, BOB)]
        return sum(used) > 3 and used

    alices, bobs = eventually(seconds, "three seconds of device time")
    assert bobs > alices / 2


@pytest.fixture
def cgroup(site):
    """Makes a cgroup beneath the test's own, and returns the words that start a program in it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    if not roots or not os.access(roots[0] / own, os.W_OK):
        pytest.skip("needs a writable cgroup2 hierarchy")
    top = roots[0] / own / site.folder.name

    def enter(path):
        (top / path).mkdir(parents=True, exist_ok=True)
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', top / path]

    yield enter
    site.end_processes()
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)


@pytest.mark.parametrize("namespace", [[], ["unshare", "--cgroup"]], ids=["host", "container"])
def test_an_unprivileged_daemon_follows_the_pods_cgroup(site, cgroup, namespace):
    if site.start(*namespace, "true").popen.wait() != 0:
        pytest.skip("needs a cgroup namespace")
    site.config.write_text("""
        admin_cgroup = "."
        [[rule]]
        cgroup = "kubepods-besteffort.slice"
        give = "background"
        [[rule]]
        cgroup = "*pod12-34.slice"
        give = "realtime"
    """)
    home = cgroup("kubepods.slice/kubepods-pod99.slice/weir")
    site.daemon = site.start(
        *home, *namespace, *as_user(DAEMON), site.public_weir, "daemon", "--config", site.config
    )
    site.logged("listening")
    cheap = cgroup("kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod56.slice/c")
    dear = cgroup("kubepods.slice/kubepods-pod12_34.slice/c")
    forged = cgroup(f"user@{BOB}.service/pod12-34.slice")
    site.tenant(site.neighbour_as(cheap, "--class", "realtime"), priority=-100)
    tenant = site.neighbour_as([*dear, *as_user(ALICE)], "--job", "j")
    site.tenant(tenant, priority=100)
    site.tenant(site.neighbour_as([*forged, *as_user(BOB)]), priority=0)

    impostor = site.neighbour_as([*cheap, *as_user(ALICE)], "--job", "j")
    site.tenant(impostor, priority=-100)
    site.weir_as(home, "hold", impostor.pid).check_returncode()
    site.tenant(tenant, state="idle")

    assert "belongs to another user" in site.weir_as(cheap, "hold", tenant.pid).stderr
    assert site.weir_as(home, "hold", tenant.pid).returncode == 0
    tenant.kill()
    eventually(lambda: not site.tenants(tenant), "its death to be seen")

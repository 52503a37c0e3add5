"""The config file, reloads, and what systemd hears."""

import os
import signal
import socket

import pytest

from tests.service import wire
from tests.support import ROOT, WEIR
from tests.support.process import PATIENCE, eventually


def test_the_shipped_file_is_good_and_a_check_starts_nothing(site):
    shipped = ROOT / "dist/share/weir/weir.toml"
    assert "is good" in site.weir("daemon", "--check", "--config", shipped).stdout
    assert not site.socket.exists()


@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_a_bad_or_missing_file_gets_its_cause(site, flags):
    site.config.write_text('version = 1\n\n[class.a]\ncapp = "30%"\n')
    done = site.weir("daemon", "--config", site.config, *flags, check=False)
    assert done.returncode == 2 and f"{site.config}:4: unknown key 'capp'" in done.stderr
    done = site.weir("daemon", "--config", site.folder / "absent", *flags, check=False)
    assert done.returncode == 2 and "No such file" in done.stderr


def test_a_reload_applies_to_running_tenants_and_a_bad_one_changes_nothing(site):
    site.serve('[class.small]\nmemory = "8G"\ncap = "30 %"')
    tenant = site.neighbour("fill", "--class", "Small", "--weight", "3")
    site.tenant(tenant, cap=0.3, memory_limit_bytes=8 << 30)
    site.reload('policy = "Fair"\n[class.small]\nmemory = "4GiB"')
    site.tenant(tenant, cap=1, memory_limit_bytes=4 << 30)

    site.config.write_text('policy = "edf"\nfloor = 5%\n')
    done = site.weir("reload", check=False)
    assert done.returncode == 2 and "weir.toml:2:" in done.stderr and '"5%"' in done.stderr
    status = site.status()
    assert status["policy"] == "fair" and "the old config stays" in status["note"]
    site.tenant(tenant, memory_limit_bytes=4 << 30)

    site.reload("")
    assert "unknown class" in site.tenant(tenant, memory_limit_bytes=0, weight=3)["note"]
    site.config.write_text("[class.small]\npriority = -7")
    site.daemon.popen.send_signal(signal.SIGHUP)
    site.tenant(tenant, priority=-7, note="")
    assert site.status()["note"] == "" and tenant.ask("") == "ok"


def test_the_later_of_an_edit_and_an_operators_choice_sets_the_policy(site):
    def policies():
        return {device["id"]: device["policy"] for device in site.status()["devices"]}

    config = 'policy = "fair"\n[device."gpu-AB"]\npolicy = "edf:2"\n'
    site.serve(config)
    assert site.join(device="GPU-ab").reply() and site.join(device="other").reply()
    assert policies() == {"GPU-ab": "edf:2", "other": "fair"}
    site.weir("policy", "mlfq")
    site.reload(config + "[class.new]")
    assert set(policies().values()) == {"mlfq"}
    site.weir("policy", "--reset")
    assert policies() == {"GPU-ab": "edf:2", "other": "fair"}

    site.weir("policy", "mlfq")
    site.daemon.kill()
    site.serve('policy = "laxity"')
    assert site.status()["policy"] == "laxity"


def test_a_slow_reload_keeps_nobody_waiting(site):
    site.serve()
    site.config.unlink()
    os.mkfifo(site.config)
    reloading = site.start(WEIR, "reload")
    with site.config.open("w") as file:
        assert site.join().reply() and site.client().call("Policy") == wire.field(1, "priority")
        file.write('policy = "fair"')
    reloading.finish()
    assert site.status()["policy"] == "fair"


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_readiness_reloads_and_life(site, abstract):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        path = str(site.folder / "notify")
        manager.bind("\0" * abstract + path)
        manager.settimeout(PATIENCE)

        def hears(text):
            eventually(lambda: text in manager.recv(4096).decode(), text)

        variables = {"NOTIFY_SOCKET": "@" * abstract + path, "WATCHDOG_USEC": "600000"}
        daemon = site.start(WEIR, "daemon", "--config", site.config, env=variables)
        assert manager.recv(4096).startswith(b"READY=1\n")
        site.status()
        hears("WATCHDOG=1")
        hears("WATCHDOG=1")
        site.config.write_text("oops = 1")
        daemon.popen.send_signal(signal.SIGHUP)
        hears("RELOADING=1\nMONOTONIC_USEC=")
        hears(f"READY=1\nSTATUS={site.config}:1: unknown key 'oops'")
        daemon.popen.terminate()
        hears("STOPPING=1")
        daemon.finish()


def test_the_daemon_has_only_unix_sockets(site):
    pid = site.serve().pid
    links = {os.readlink(entry) for entry in os.scandir(f"/proc/{pid}/fd") if int(entry.name) < 64}
    inodes = {link[8:-1] for link in links if link.startswith("socket:")}
    assert inodes
    for table in ("tcp", "tcp6", "udp", "udp6"):
        if os.path.exists(path := f"/proc/{pid}/net/{table}"):
            with open(path) as rows:
                assert not inodes & {row.split()[9] for row in rows}

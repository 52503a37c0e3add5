"""One user's floods and bad input are refused, while another user is still served."""

import random
import struct

import pytest

from tests.service import scale, wire
from tests.service.site import ALICE, BOB, as_user, needs_root
from tests.service.wire import ATTEND, CONTINUATION, CONTROL, DATA, HEADERS, PING, frame, headers
from tests.support.process import eventually

pytestmark = needs_root


def serve(site, limits=""):
    """Returns a check that Bob's tenant is still scheduled, and that he can add another."""
    site.serve("[limits]\n" + limits)
    low = site.join(BOB, device="bobs", **{"class": "background"})
    assert low.reply()

    def still_served():
        high = site.join(BOB, device="bobs")

        def is_held():
            high.send(wire.report(busy=True))
            return wire.parse(low.reply()).get(2)

        eventually(is_held, "Bob's tenant to be held")

    return still_served


def test_connections_past_the_limit_are_refused_until_one_closes(site):
    still_served = serve(site, "connections = 20")
    tenants = [site.join(ALICE) for _ in range(25)]
    assert [bool(tenant.reply()) for tenant in tenants] == [True] * 20 + [False] * 5
    site.logged(f"user {ALICE} has reached the limit of 20 connections")
    assert "over its limits" in site.weir_as(as_user(ALICE), "status").stderr
    assert site.weir_as(as_user(ALICE), "run", "--", "echo", "ran").stdout == "ran\n"
    still_served()
    tenants[0].socket.close()
    eventually(lambda: site.join(ALICE).reply(), "room for another")


def test_one_connection_cannot_carry_more_tenants_than_the_limit(site):
    still_served = serve(site, "connections = 2")
    client = site.client(ALICE)
    assert client.start(ATTEND, wire.hello()).reply() and client.start(ATTEND, wire.hello()).reply()
    assert client.start(ATTEND, wire.hello()).reply() is None
    assert b"limit of 2 tenants" in client.outcome
    still_served()


def test_a_flood_of_connects_is_refused(site):
    still_served = serve(site, "connections = 50\ncalls_per_second = 1")
    for _ in range(200):
        client = site.client(ALICE)
        client.call("Policy")
        client.socket.close()
    site.logged("over the limit of 1 connects a second")
    still_served()


def test_a_flood_of_calls_is_refused_and_spares_the_users_own_tenants(site):
    still_served = serve(site, "connections = 10\ncalls_per_second = 1")
    tenant, poller, admin = site.join(ALICE), site.client(ALICE), site.client()
    assert tenant.reply()
    answers = [poller.call("Status") for _ in range(200)]
    assert all(answers[:19]) and answers.count(None) > 100
    eventually(lambda: not poller.call("Status"), "a refusal")
    assert b"limit of 1 calls a second" in poller.outcome
    assert all(admin.call("Status") for _ in range(200))
    assert [shown["uid"] for shown in site.status()["tenants"]] == [BOB, ALICE]
    assert site.daemon.stderr.count("refused") < 10
    still_served()


@pytest.mark.parametrize(
    "unit",
    [
        wire.data(wire.report(True)) + wire.data(wire.report(False)),
        frame(PING, bytes(8), flags=wire.ACK),
        frame(wire.WINDOW_UPDATE, struct.pack(">I", 1)),
        frame(0x7F),
    ],
    ids=["reports", "pings", "windows", "unknown"],
)
def test_a_flood_of_frames_is_cut_off(site, unit):
    still_served = serve(site, "connections = 10\nmessages_per_second = 100")
    flooder = site.join(ALICE)
    assert flooder.reply()
    eventually(lambda: flooder.write(unit * 500) or flooder.closed, "the connection to be closed")
    site.logged(f"user {ALICE} is over the limit of 100 messages a second")
    still_served()


BAD = {
    "huge message": (
        headers(ATTEND) + frame(DATA, struct.pack(">BI", 0, 1 << 30), 1),
        "a message of more than 64 KiB",
    ),
    "compressed": (headers(ATTEND) + frame(DATA, struct.pack(">BI", 1, 9), 1), "compressed"),
    "endless headers": (
        frame(HEADERS, b"\0\1a\x7f\xff\xff\x7f", 1) + frame(CONTINUATION, b"a" * 1000, 1) * 9,
        "headers of more than 8 KiB",
    ),
    "many calls": (b"".join(headers(ATTEND, 2 * n + 1) for n in range(17)), "too many calls"),
    "noise": (b"\xff" + random.Random(1).randbytes(4096), "not gRPC"),
}


@pytest.mark.parametrize("kind", BAD)
def test_input_past_a_limit_is_refused_at_its_first_bytes(site, kind):
    still_served = serve(site)
    raw, reason = BAD[kind]
    client = site.client(ALICE)
    client.write(raw)
    client.await_close()
    site.logged(reason)
    still_served()


def test_a_malformed_message_ends_only_its_call(site):
    still_served = serve(site)
    client = site.client(ALICE)
    for method, message, reason in [
        (ATTEND, b"\xff\xff", b"malformed"),
        (ATTEND, wire.report(True), b"a Hello must come first"),
        (CONTROL + "Check", wire.field(1, wire.field(1, b"\xff")), b"malformed"),
        (CONTROL + "Hold", b"", b"does not exist"),
        (CONTROL + "Nonesuch", b"", b"no such method"),
    ]:
        assert client.start(method, message).reply() is None and reason in client.outcome
    assert client.call("Policy")
    assert site.daemon.stderr.count("\n") == 1
    still_served()


def test_replies_that_are_never_read_do_not_pile_up(site):
    still_served = serve(site)
    for number in range(200):
        assert site.join(name="n" * 256, device=f"{number:256}").reply()
    for _ in range(150):
        site.client(ALICE, window=0).start(CONTROL + "Status", b"")
    site.logged("16 MiB of replies unread")
    still_served()


def test_the_benchmarks_crowd_is_served_to_the_end(site):
    site.serve()
    figures = scale.measure_crowd(site, 100, seconds=0.5)
    assert figures["decisions"] > 0 and figures["p99 us"] >= figures["p50 us"] > 0
    assert len(site.status()["tenants"]) == 100

"""What weir changes in gRPC's transport (third_party/grpc_wakeups.cc) leaves no stream waiting."""

import fcntl
import struct
import termios

from tests.service import wire
from tests.support.process import eventually


def toggle(high, low, times):
    """Each report is answered with a grant before the next is sent."""
    for turn in range(times):
        high.send(wire.report(busy=turn % 2 == 0))
        while wire.parse(low.reply()).get(2, 0) != (turn % 2 == 0):
            pass


def test_windows_are_updated_rarely_and_in_time(site):
    site.serve()
    high, low = site.join(**{"class": "realtime"}), site.join()
    assert high.reply() and low.reply()
    reports = 1000
    toggle(high, low, reports)
    high.write(wire.frame(wire.PING, bytes(8)))
    while not high.pings:
        high.receive()
    sent = reports * (len(wire.data(wire.report(busy=True))) - 9)
    assert len(high.window_updates) < reports / 10
    assert sum(high.window_updates) > sent - 4096


def test_a_reply_that_fills_the_socket_goes_on_once_it_is_read(site):
    site.serve()
    count = 400
    tenants = [site.join(name=f"{n:>250}", device=f"{n:>250}") for n in range(count)]
    assert all(tenant.reply() for tenant in tenants)
    client = site.client().start(wire.CONTROL + "Status", b"")

    def waiting():
        return struct.unpack("i", fcntl.ioctl(client.socket, termios.FIONREAD, bytes(4)))[0]

    eventually(lambda: waiting() > 100_000, "the reply to begin")
    site.weir("policy")
    at_once = waiting()
    reply = client.reply()
    assert len(reply) > at_once, "the socket had room for all of it"
    assert f"{count - 1:>250}".encode() in reply

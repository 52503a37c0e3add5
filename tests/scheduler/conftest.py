import json

import pytest

from tests.support import PROGRAMS
from tests.support.process import eventually

SCRIPTED = PROGRAMS / "scheduler/scripted_tenant"


def quote(text):
    raw = text if isinstance(text, bytes) else str(text).encode()
    return '"' + "".join(f"\\{byte:03o}" for byte in raw) + '"'


def claim(terms):
    return " ".join(f'terms {{name: "{k}" value: {quote(v)}}}' for k, v in terms.items())


class Scripted:
    """A tenant that says what the test tells it to, over real gRPC."""

    def __init__(self, process, terms=None, device="gpu", job="", name="tenant"):
        self.process = process
        self.pid = process.pid
        self.quiet = 0
        self.busy = False
        fields = f"device_id: {quote(device)} job: {quote(job)} name: {quote(name)}"
        process.send(f"hello {{{fields} {claim(terms or {})}}}")
        self.grant = json.loads(process.read())
        self.report()

    def report(self, busy=None, more=""):
        self.busy = self.busy if busy is None else busy
        state = f"busy: {self.busy} quiet: {self.quiet} abilities {{slice: true freeze: true}}"
        self.process.send(f"report {{{state} {more}}}")

    def reclaim(self, terms):
        self.process.send(f"reclaim {{{claim(terms)}}}")

    def expect(self, beside=(), **fields):
        """Waits for a grant with these fields, and keeps the tenants `beside` it from silence."""

        def arrived():
            while not self.process.is_silent_for(0):
                self.grant = json.loads(self.process.read())
            for tenant in (self, *beside):
                tenant.report()
            return fields.items() <= self.grant.items() and self.grant

        return eventually(arrived, f"a grant with {fields}")

    def confirm(self, beside=()):
        self.quiet = self.expect(beside, confirm=True)["serial"]
        self.report()


@pytest.fixture
def join(bare_node):
    """Starts a scripted tenant, behind the words of `prefix` if there are any."""

    def start(terms=None, prefix=(), program=SCRIPTED, **hello):
        return Scripted(bare_node.start(*prefix, program), terms, **hello)

    return start

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from tests.observe.support import fetch, start_with_metrics
from tests.support import ROOT
from tests.support.process import eventually

MONITORING = ROOT / "deploy/monitoring"
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="no Prometheus")


def promtool(*words, text=""):
    command = ["promtool", *words]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


def total(page, name, *labels):
    lines = (line for line in page.splitlines() if re.match(name + "[{ ]", line))
    return sum(float(line.split()[-1]) for line in lines if all(part in line for part in labels))


def await_page(address, wanted):
    def scrape():
        page = fetch(f"http://{address}/metrics")
        return wanted(page) and page

    return eventually(scrape, "the metrics")


def listens_on_tcp(pid):
    files = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for file in files for line in file.read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    return any(
        Path(os.path.realpath(fd)).name in sockets for fd in Path(f"/proc/{pid}/fd").iterdir()
    )


def test_nothing_listens_on_tcp_unless_asked(node):
    assert not listens_on_tcp(node.daemon.pid)
    node.daemon.kill()
    start_with_metrics(node)
    assert listens_on_tcp(node.daemon.pid)
    # The web server's threads must leave signals to the daemon's loop.
    node.daemon.popen.terminate()
    node.daemon.finish(0)


@pytest.mark.parametrize("address", ["9753", ":9753", "127.0.0.1:70000", "127.0.0.1:0s", "::1:0"])
def test_a_bad_address_is_refused(bare_node, address):
    done = bare_node.weir("daemon", "--metrics", address, check=False)
    assert done.returncode == 2 and "HOST:PORT" in done.stderr


def test_a_port_in_use_is_an_error(bare_node):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = bare_node.weir("daemon", "--metrics", address, check=False)
    assert done.returncode == 1 and "in use" in done.stderr


def test_counters_outlast_their_tenant_and_stalled_scrapers_stall_nothing(bare_node, join):
    address = start_with_metrics(bare_node)
    host, port = address.split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(6):
            stack.enter_context(socket.create_connection((host, int(port)))).send(b"GET /met")
        high, low = join({"class": "realtime"}, name="high"), join(name="low")
        low.report(True)
        high.report(True, "launches: 42")

        def has_waited():
            low.expect([high], hold=True)
            return bare_node.tenants(low.process)[0]["held_seconds"] > 0

        eventually(has_waited, "time spent held")
    high.process.kill()
    page = await_page(address, lambda page: total(page, "weir_launches_total") == 42)
    assert total(page, "weir_device_seconds_total", 'name="high"') > 0
    await_page(
        address,
        lambda page: (
            total(page, "weir_tenants") == total(page, "weir_tenants", 'name="low"') == 1
            and total(page, "weir_held_seconds_total", 'name="low"', 'reason="behind"') > 0
        ),
    )


@needs_prometheus
def test_promtool_passes_the_metrics_whatever_the_names(bare_node, join):
    address = start_with_metrics(bare_node)
    promtool("check", "metrics", text=fetch(f"http://{address}/metrics"))
    for name in (b'"} 1\nforged 1\\', b"\xff", b"\xfe", b""):
        join(name=name, device=b"\x00\xc3")
    page = await_page(address, lambda page: total(page, "weir_tenants") == 4)
    assert "\nforged" not in page
    promtool("check", "metrics", text=page)
    manual = (ROOT / "docs/observing.md").read_text()
    assert [name for name in re.findall(r"# TYPE (weir\w+)", page) if name not in manual] == []


@needs_prometheus
def test_the_alerts_fire_when_they_should():
    promtool("check", "rules", MONITORING / "alerts.yml")
    promtool("test", "rules", MONITORING / "alerts_test.yml")


@needs_prometheus
def test_prometheus_has_data_for_every_query_of_the_dashboard(bare_node, pair):
    node = bare_node
    scrape = {"job_name": "weir", "static_configs": [{"targets": [start_with_metrics(node)]}]}
    config = node.folder / "prometheus.yml"
    config.write_text(
        json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape]})
    )
    server = node.start(
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={node.folder}/data",
        "--web.listen-address=127.0.0.1:0",
    )
    pair()
    started = r"Listening on.* address=(\S+)[\s\S]*ready to receive"
    address = eventually(lambda: re.search(started, server.stderr), "Prometheus")[1]

    def has_data(query):
        query = re.sub(r"\$(instance|device)", ".*", query).replace("$__rate_interval", "1m")
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}"
        return any(row["value"][1] != "NaN" for row in json.loads(fetch(url))["data"]["result"])

    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        queries.append(re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1])
    alerts = (MONITORING / "alerts.yml").read_text()
    queries += set(re.findall(r"\bweir_\w+", alerts))
    for query in queries:
        eventually(lambda query=query: has_data(query), query)

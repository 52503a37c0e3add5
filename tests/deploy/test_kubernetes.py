"""The manifests against a real API server. There is no kubelet, so no pod ever runs."""

import json
import secrets
import socket
import subprocess

import pytest
import yaml

from tests.deploy.packages import output, provide
from tests.support import ROOT
from tests.support.node import Node
from tests.support.process import eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.fake_only,
    pytest.mark.timeout(1500),
]

MANIFESTS = ROOT / "deploy/kubernetes"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_servers(node, programs):
    """Returns the kubectl command that reaches them."""
    folder, token, port = node.folder, secrets.token_hex(), free_port()
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    output("openssl", "genrsa", "-out", folder / "key", "2048")
    node.start(
        programs / "etcd",
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
    )
    server = node.start(
        programs / "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        f"--service-account-key-file={folder}/key",
        f"--service-account-signing-key-file={folder}/key",
        "--service-account-issuer=https://127.0.0.1",
        # It would wait for a controller to make each namespace's account.
        "--disable-admission-plugins=ServiceAccount",
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    )
    kubectl = [
        programs / "kubectl",
        "--kubeconfig=/dev/null",
        f"--cache-dir={folder}/cache",
        f"--server=https://127.0.0.1:{port}",
        f"--certificate-authority={folder}/apiserver.crt",
        f"--token={token}",
        "--warnings-as-errors",
    ]

    def ready():
        assert server.popen.poll() is None, server.stderr[-2000:]
        # The server makes both for itself, a moment after it starts to answer.
        probe = [*kubectl, "get", "namespace/default", "priorityclass/system-node-critical"]
        return subprocess.run(probe, capture_output=True, timeout=60, check=False).returncode == 0

    eventually(ready, "the API server", timeout=300)
    return kubectl


@pytest.fixture(scope="module")
def kubectl():
    programs = provide("kubernetes") / "bin"
    node = Node()
    try:
        command = start_servers(node, programs)
        for name in ("daemonset.yaml", "inject.yaml"):
            output(*command, "apply", "--validate=strict", "-f", MANIFESTS / name)
        yield lambda *words, **how: output(*command, *words, **how)
    finally:
        node.close()


def admit(kubectl, pod, namespace="default"):
    """The pod as the server would store it."""
    flags = ["--dry-run=server", "--validate=strict", "--output=json", f"--namespace={namespace}"]
    return json.loads(kubectl("create", *flags, "-f", "-", input=json.dumps(pod)))


def make_pod(labels, *containers):
    metadata = {"name": "pod", "labels": labels}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": containers},
    }


def inject(kubectl, *containers):
    """The server takes a moment to start applying a new policy."""
    pod = make_pod({"weir.local/class": "background"}, *containers)
    return eventually(
        lambda: (spec := admit(kubectl, pod)["spec"]).get("volumes") and spec, "the policy"
    )


def test_the_daemons_pod_is_admitted_as_guaranteed(kubectl):
    daemonset = json.loads(kubectl("get", "daemonset", "weir", "-n", "weir", "--output=json"))
    pod = make_pod({}) | {"spec": daemonset["spec"]["template"]["spec"]}
    admitted = admit(kubectl, pod, "weir")
    assert admitted["status"]["qosClass"] == "Guaranteed"
    assert admitted["spec"]["hostPID"]


def test_the_label_gives_what_the_example_spells_out(kubectl):
    example = admit(kubectl, yaml.safe_load((MANIFESTS / "pod.yaml").read_text()))["spec"]
    injected = inject(kubectl, {"name": "trainer", "image": "trainer"})
    assert injected["volumes"] == example["volumes"]
    for field in ("env", "volumeMounts"):
        given, wanted = (spec["containers"][0][field] for spec in (injected, example))
        assert sorted(given, key=str) == sorted(wanted, key=str)


def test_a_pod_keeps_its_own_settings(kubectl):
    own = [
        {"name": "LD_PRELOAD", "value": "libjemalloc.so"},
        {"name": "WEIR_JOB", "value": "ranks"},
    ]
    first = {"name": "z", "image": "z", "command": ["train"], "env": own}
    containers = inject(kubectl, first, {"name": "a", "image": "a"})["containers"]
    assert [container["name"] for container in containers] == ["z", "a"]
    assert [v for v in containers[0]["env"] if v["name"] != "WEIR_CLASS"] == own
    assert containers[0]["command"] == ["train"]
    assert all(len(container["volumeMounts"]) == 3 for container in containers)

    plain = admit(kubectl, make_pod({}, first))["spec"]
    assert "volumes" not in plain
    assert plain["containers"][0]["env"] == own

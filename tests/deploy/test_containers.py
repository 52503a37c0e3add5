"""The CDI spec and the manifests, as far as they can be checked with no server."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from referencing import Registry
from referencing.jsonschema import DRAFT7

from tests.deploy.packages import output
from tests.support import ROOT, WEIR

pytestmark = pytest.mark.fake_only


@pytest.fixture
def spec(unpacked):
    return json.loads((unpacked / "etc/cdi/weir.json").read_text())


@pytest.fixture
def manifests():
    text = (ROOT / "deploy/kubernetes/daemonset.yaml").read_text()
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}


def test_the_spec_follows_the_published_schema(spec):
    [path] = Path(os.environ["WEIR_DEBIAN"], "usr/share/gocode").rglob("schema/schema.json")
    schema = json.loads(path.read_text())
    # The schema describes edits only within a device. The specification allows the same outside.
    schema["properties"]["containerEdits"] = {"$ref": "defs.json#/definitions/containerEdits"}
    definitions = DRAFT7.create_resource(json.loads(path.with_name("defs.json").read_text()))
    registry = Registry().with_resource("defs.json", definitions)
    validator = jsonschema.Draft7Validator(schema, registry=registry)
    validator.validate(spec)
    # The schema leaves these rules to the specification's text.
    assert re.fullmatch(r"[a-z0-9]+(\.[a-z0-9]+)+/[a-z]{1,63}", spec["kind"])
    for device in spec["devices"]:
        assert re.fullmatch(r"[a-z]+", device["name"])
        assert device["containerEdits"]

    del spec["containerEdits"]["mounts"][0]["hostPath"]
    assert not validator.is_valid(spec)


def test_the_spec_mounts_what_the_package_has(spec, unpacked):
    mounts = {mount["containerPath"]: mount for mount in spec["containerEdits"]["mounts"]}
    assert all("ro" in mount["options"] for mount in mounts.values())
    assert mounts["/run/weir"]["hostPath"] == "/run/weir"
    preloaded = Path(
        Path(f"{unpacked}{mounts['/etc/ld.so.preload']['hostPath']}").read_text().strip()
    )
    folder = Path(f"{unpacked}{mounts[str(preloaded.parent)]['hostPath']}")
    assert (folder / preloaded.name).is_file()
    assert (folder / "libweir-link.so").is_file()


def test_the_daemonset_has_a_valid_config_and_this_release(manifests, tmp_path):
    (tmp_path / "weir.toml").write_text(manifests["ConfigMap"]["data"]["weir.toml"])
    output(WEIR, "daemon", "--check", "--config", tmp_path / "weir.toml")
    pod = manifests["DaemonSet"]["spec"]["template"]["spec"]
    images = {container["image"] for container in pod["initContainers"] + pod["containers"]}
    assert images == {":".join(output(WEIR, "--version").split())}

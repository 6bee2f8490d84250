import pytest

from tests.certificates import Certificates
from tests.farm import wait_for
from tests.manifests import COMPONENT, K8S, Manifests, overlay

COMPONENTS = sorted(each.name for each in (K8S / "components").iterdir())
ON_THE_GPU_NODE = {"execution", "ollama", "model-pull"}


def add_node(plane, name, labels=None, taints=(), **more):
    room = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "110"} | more
    plane.create(
        "Node",
        name,
        labels={"kubernetes.io/hostname": name} | (labels or {}),
        spec={"taints": taints},
        status={"capacity": room, "allocatable": room},
    )


def nodes_of(plane, namespace, manifests, waiting=()):
    """Once every pod has been admitted, and bound or found to fit nowhere."""
    workloads = manifests.of_kind("Deployment", "StatefulSet", "Job")
    expected = sum(each["spec"].get("replicas", 1) for each in workloads)

    def placed():
        pods = [each for each in plane.pods(namespace) if each["status"].get("conditions")]
        found = [(p["metadata"]["labels"][COMPONENT], p["spec"].get("nodeName")) for p in pods]
        is_settled = all(node or name in waiting for name, node in found)
        return len(found) == expected and is_settled and dict(found)

    return wait_for(placed, 300)


@pytest.fixture(scope="module")
def plane(control_plane):
    for name in ("plain-1", "plain-2"):
        add_node(control_plane, name)
    for number in range(5):
        volume = {
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": f"/volumes/{number}"},
        }
        control_plane.create("PersistentVolume", f"volume-{number}", spec=volume)
    return control_plane


def test_the_base_applies_and_execution_waits_for_the_gpu_node(plane, tmp_path):
    manifests = Manifests()
    plane.kubectl("apply", "--kustomize", K8S / "base")
    plane.kubectl("apply", "-n", "devfarm", "-f", Certificates(tmp_path).folder / "secrets.json")

    before = nodes_of(plane, "devfarm", manifests, waiting=ON_THE_GPU_NODE)
    assert {name for name, node in before.items() if not node} == ON_THE_GPU_NODE

    taint = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
    add_node(plane, "gpu", {"nvidia.com/gpu.present": "true"}, [taint], **{"nvidia.com/gpu": "1"})
    after = nodes_of(plane, "devfarm", manifests)
    assert {name for name, node in after.items() if node == "gpu"} == ON_THE_GPU_NODE

    plane.kubectl("apply", "--kustomize", K8S / "base")
    refused = plane.kubectl("run", "-n", "devfarm", "loose", "--image=any", check=False)
    assert 'violates PodSecurity "restricted' in refused.stderr


def test_the_overlay_needs_no_gpu(plane, tmp_path):
    folder = overlay(tmp_path, "overlays/no-gpu", namespace="no-gpu")
    plane.kubectl("apply", "--kustomize", folder)

    assert set(nodes_of(plane, "no-gpu", Manifests(folder)).values()) <= {"plain-1", "plain-2"}


def test_each_component_applies_alone_and_with_the_others(plane, tmp_path):
    # Stand-ins for the Operator's definitions, which take any content.
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": anything},
    }
    for kind in ("PodMonitor", "PrometheusRule"):
        group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
        names = {"kind": kind, "plural": plural}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
        api = "apiextensions.k8s.io/v1"
        plane.create("CustomResourceDefinition", f"{plural}.{group}", api, spec=spec)
    plane.kubectl("wait", "--for=condition=established", "--timeout=120s", "crd", "--all")

    folder = overlay(tmp_path, "overlays/no-gpu", COMPONENTS, namespace="all")
    plane.kubectl("apply", "--kustomize", folder)
    assert "postgres" not in nodes_of(plane, "all", Manifests(folder))

    plane.kubectl("create", "namespace", "alone")
    for name in COMPONENTS:
        folder = overlay(tmp_path, "base", [name], namespace="alone")
        plane.kubectl("apply", "--server-side", "--dry-run=server", "--kustomize", folder)

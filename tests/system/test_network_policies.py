"""Works out from the policies who can reach whom, by Kubernetes' rules, and compares the walls."""

from collections import namedtuple
from ipaddress import ip_address, ip_network

import pytest

from devfarm.core.rpc.identity import PROCESSES
from tests.manifests import COMPONENT, Manifests, overlay

Peer = namedtuple("Peer", "address namespace labels", defaults=(None, {}))

LAYERS = set(PROCESSES) - {"reconciler"}
MODEL_CALLERS = LAYERS - {"optimization"}
OTHERS = {
    "dns": Peer("10.1.0.2", "kube-system", {"k8s-app": "kube-dns"}),
    "prometheus": Peer("10.1.0.3", "monitoring"),
    "impostor": Peer("10.1.0.4", "default", {COMPONENT: "reconciler"}),
    "internet": Peer("203.0.113.1"),
    "office": Peer("192.168.0.9"),
    "link-local": Peer("169.254.0.1"),
}
# The last is in no policy, so it shows a rule that names no port.
PORTS = (53, 443, 5432, 8081, 8443, 9464, 11434, 1)

WALLS = {
    *(("reconciler", layer, 8443) for layer in LAYERS),
    ("reconciler", "postgres", 5432),
    *((layer, "ollama", 11434) for layer in MODEL_CALLERS),
    *((name, "dns", 53) for name in (*MODEL_CALLERS, "reconciler", "model-pull")),
    ("model-pull", "internet", 443),
    *((name, "reconciler", 8443) for name in OTHERS),
    *(("prometheus", name, 9464) for name in PROCESSES),
}


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert all(each["operator"] == "In" for each in expressions)
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in expressions
    )


def names(entry, peer):
    if block := entry.get("ipBlock"):
        ranges = (block["cidr"], *block.get("except", []))
        within, *excepted = (ip_address(peer.address) in ip_network(each) for each in ranges)
        return within and not any(excepted)
    own_namespace = {"matchLabels": {"kubernetes.io/metadata.name": "devfarm"}}
    namespace = {"kubernetes.io/metadata.name": peer.namespace}
    return (
        peer.namespace is not None
        and selects(entry.get("namespaceSelector", own_namespace), namespace)
        and selects(entry.get("podSelector", {}), peer.labels)
    )


def allows(policies, direction, pod, peer, port):
    governing = [
        each
        for each in policies
        if pod.namespace == "devfarm"
        and direction.title() in each["policyTypes"]
        and selects(each["podSelector"], pod.labels)
    ]
    side = {"ingress": "from", "egress": "to"}[direction]
    return not governing or any(
        (not rule.get("ports") or port in [each["port"] for each in rule["ports"]])
        and (not rule.get(side) or any(names(entry, peer) for entry in rule[side]))
        for policy in governing
        for rule in policy.get(direction, [])
    )


def connections(manifests):
    policies = [each["spec"] for each in manifests.of_kind("NetworkPolicy")]
    peers = OTHERS | {
        name: Peer("10.1.1.1", "devfarm", pod["metadata"]["labels"])
        for name, pod in manifests.pods.items()
    }
    return {
        (caller, callee, port)
        for caller, source in peers.items()
        for callee, target in peers.items()
        for port in PORTS
        if not {caller, callee} <= OTHERS.keys()
        and allows(policies, "egress", source, target, port)
        and allows(policies, "ingress", target, source, port)
    }


def secrets_of(node):
    if isinstance(node, list):
        return set().union(*map(secrets_of, node))
    if not isinstance(node, dict):
        return set()
    references = [node[key] for key in ("secret", "secretRef", "secretKeyRef") if key in node]
    own = {each.get("secretName") or each["name"] for each in references}
    return own | secrets_of(list(node.values()))


@pytest.mark.parametrize(
    ("start", "components", "with_a_way_out"),
    [
        ("base", [], []),
        ("overlays/no-gpu", ["prometheus-operator"], []),
        ("base", ["hosted-models"], ["planning", "verification", "editor"]),
        ("base", ["package-index"], ["execution", "verification"]),
        ("base", ["hosted-models", "package-index"], MODEL_CALLERS),
    ],
)
def test_the_policies_allow_what_the_walls_do(tmp_path, start, components, with_a_way_out):
    ways_out = {(name, "internet", 443) for name in with_a_way_out}

    assert connections(Manifests(overlay(tmp_path, start, components))) == WALLS | ways_out


def test_only_the_reconciler_reaches_a_database_of_ones_own(tmp_path):
    found = connections(Manifests(overlay(tmp_path, "base", ["own-database"])))

    assert WALLS - found == {("reconciler", "postgres", 5432)}
    assert {(caller, port) for caller, _, port in found - WALLS} == {("reconciler", 5432)}
    assert ("reconciler", "office", 5432) in found


def test_each_key_is_only_where_it_is_used(tmp_path):
    pods = Manifests(overlay(tmp_path, "base", ["hosted-models"])).pods

    assert {name: secrets_of(pod) for name, pod in pods.items()} == {
        "reconciler": {"reconciler-tls", "database"},
        "planning": {"planning-tls", "model-keys"},
        "execution": {"execution-tls"},
        "verification": {"verification-tls", "model-keys"},
        "optimization": {"optimization-tls"},
        "editor": {"editor-tls", "model-keys"},
        "postgres": {"database"},
        "ollama": set(),
        "model-pull": set(),
    }
    assert not any(pod["spec"]["automountServiceAccountToken"] for pod in pods.values())

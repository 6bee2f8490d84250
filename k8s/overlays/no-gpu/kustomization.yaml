# For a cluster with no GPU: Ollama runs on processors, and nothing is pinned to a node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../base

patches:
  - target: {kind: Deployment, name: execution|ollama}
    patch: |
      - {op: remove, path: /spec/template/spec/nodeSelector}
      - {op: remove, path: /spec/template/spec/tolerations}
  - target: {kind: Deployment, name: ollama}
    patch: |
      - {op: remove, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu}
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "2"}

# For `devfarm run --install`. Each layer that runs code builds its own environments.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {kind: NetworkPolicy, name: way-out}
    patch: |
      - {op: add, path: /spec/podSelector/matchExpressions/0/values/-, value: execution}
      - {op: add, path: /spec/podSelector/matchExpressions/0/values/-, value: verification}

# A hosted planner, reviewer and editor. The worker stays local, and never holds a key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {kind: Deployment, name: planning|verification|editor}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {secretRef: {name: model-keys}}
  - target: {kind: NetworkPolicy, name: way-out}
    patch: |
      - {op: add, path: /spec/podSelector/matchExpressions/0/values/-, value: planning}
      - {op: add, path: /spec/podSelector/matchExpressions/0/values/-, value: verification}
      - {op: add, path: /spec/podSelector/matchExpressions/0/values/-, value: editor}

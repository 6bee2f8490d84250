# Your own PostgreSQL, at the `url` in the Secret `database`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: {name: postgres}
    patch: |
      $patch: delete
      kind: any
      metadata: {name: postgres}
  - target: {kind: Deployment, name: reconciler}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: reconciler}
      spec:
        template:
          spec:
            containers:
              - name: devfarm
                env:
                  - name: DEVFARM_DATABASE_URL
                    value: null
                    valueFrom:
                      secretKeyRef: {name: database, key: url}
                  - {name: PGPASSWORD, $patch: delete}
  - target: {kind: NetworkPolicy, name: reconciler}
    patch: |
      - {op: test, path: /spec/egress/1/ports/0/port, value: 5432}
      - {op: remove, path: /spec/egress/1/to}

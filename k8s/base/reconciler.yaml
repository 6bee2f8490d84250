# Each replica brings the schema up to date as it starts, one at a time, under a database lock.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reconciler
---
apiVersion: v1
kind: Service
metadata:
  name: reconciler
spec:
  selector:
    app.kubernetes.io/component: reconciler
  ports:
    - {name: grpc, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reconciler
  labels: &labels
    app.kubernetes.io/name: devfarm
    app.kubernetes.io/component: reconciler
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: reconciler
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: devfarm
          args:
            - serve
            - reconciler
            - --listen=0.0.0.0:8443
            - --health-port=8081
            - --metrics-port=9464
            - --identity=$(POD_NAME)
            # The Services are headless, so each name resolves to every pod that is ready.
            - --planning=dns:///planning:8443
            - --execution=dns:///execution:8443
            - --verification=dns:///verification:8443
            - --optimization=dns:///optimization:8443
            - --editor=dns:///editor:8443
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: DEVFARM_DATABASE_URL
              value: postgresql://devfarm@postgres:5432/devfarm
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
          resources:
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 8Gi}
      volumes:
        - name: tls
          secret: {secretName: reconciler-tls, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reconciler
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: reconciler

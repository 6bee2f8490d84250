apiVersion: v1
kind: ServiceAccount
metadata:
  name: editor
---
apiVersion: v1
kind: Service
metadata:
  name: editor
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: editor
  ports:
    - {name: grpc, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: editor
  labels: &labels
    app.kubernetes.io/name: devfarm
    app.kubernetes.io/component: editor
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: editor
      containers:
        - name: devfarm
          args:
            - serve
            - editor
            - --listen=0.0.0.0:8443
            - --health-port=8081
            - --metrics-port=9464
          resources:
            requests: {cpu: 50m, memory: 128Mi, ephemeral-storage: 256Mi}
            limits: {cpu: "1", memory: 512Mi, ephemeral-storage: 1Gi}
      volumes:
        - name: tls
          secret: {secretName: editor-tls, defaultMode: 0440}

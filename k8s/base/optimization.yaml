apiVersion: v1
kind: ServiceAccount
metadata:
  name: optimization
---
apiVersion: v1
kind: Service
metadata:
  name: optimization
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: optimization
  ports:
    - {name: grpc, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: optimization
  labels: &labels
    app.kubernetes.io/name: devfarm
    app.kubernetes.io/component: optimization
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: optimization
      containers:
        - name: devfarm
          args:
            - serve
            - optimization
            - --listen=0.0.0.0:8443
            - --health-port=8081
            - --metrics-port=9464
          resources:
            requests: {cpu: 50m, memory: 128Mi, ephemeral-storage: 256Mi}
            limits: {cpu: "1", memory: 512Mi, ephemeral-storage: 1Gi}
      volumes:
        - name: tls
          secret: {secretName: optimization-tls, defaultMode: 0440}

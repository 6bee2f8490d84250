apiVersion: v1
kind: ServiceAccount
metadata:
  name: verification
---
apiVersion: v1
kind: Service
metadata:
  name: verification
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: verification
  ports:
    - {name: grpc, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: verification
  labels: &labels
    app.kubernetes.io/name: devfarm
    app.kubernetes.io/component: verification
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: verification
      containers:
        - name: devfarm
          args:
            - serve
            - verification
            - --listen=0.0.0.0:8443
            - --health-port=8081
            - --metrics-port=9464
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "4", memory: 10Gi, ephemeral-storage: 30Gi}
      volumes:
        - name: tls
          secret: {secretName: verification-tls, defaultMode: 0440}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: planning
---
apiVersion: v1
kind: Service
metadata:
  name: planning
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: planning
  ports:
    - {name: grpc, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: planning
  labels: &labels
    app.kubernetes.io/name: devfarm
    app.kubernetes.io/component: planning
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: planning
      containers:
        - name: devfarm
          args:
            - serve
            - planning
            - --listen=0.0.0.0:8443
            - --health-port=8081
            - --metrics-port=9464
          resources:
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 1Gi, ephemeral-storage: 8Gi}
      volumes:
        - name: tls
          secret: {secretName: planning-tls, defaultMode: 0440}

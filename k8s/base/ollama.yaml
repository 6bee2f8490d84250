apiVersion: v1
kind: ServiceAccount
metadata:
  name: ollama
---
apiVersion: v1
kind: Service
metadata:
  name: ollama
spec:
  selector:
    app.kubernetes.io/component: ollama
  ports:
    - {name: http, port: 11434}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: models
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 30Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ollama
  labels: &labels
    app.kubernetes.io/name: ollama
    app.kubernetes.io/component: ollama
spec:
  # A new pod cannot have the GPU until the old one has let go of it.
  strategy:
    type: Recreate
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: ollama
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: ollama
          image: ollama/ollama:0.24.0
          env:
            - {name: HOME, value: /tmp}
            - {name: OLLAMA_HOST, value: "0.0.0.0:11434"}
            - {name: OLLAMA_MODELS, value: /models}
            - {name: OLLAMA_NO_CLOUD, value: "1"}
            # Or it would delete what model-pull is downloading.
            - {name: OLLAMA_NOPRUNE, value: "1"}
          ports:
            - {name: http, containerPort: 11434}
          readinessProbe:
            httpGet: {path: /api/version, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /api/version, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 12Gi, nvidia.com/gpu: 1}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
        - {name: tmp, emptyDir: {}}

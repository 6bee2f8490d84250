# The Ollama that reads prompts has no way out. This one has, and nothing can reach it.
apiVersion: batch/v1
kind: Job
metadata:
  name: model-pull
spec:
  # A Job cannot be changed, so it goes away, and the next `kubectl apply` makes another.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ollama
        app.kubernetes.io/component: model-pull
    spec:
      serviceAccountName: ollama
      restartPolicy: OnFailure
      # Only one node can mount the volume.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: ollama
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
          command:
            - sh
            - -ec
            - |
              ollama serve &
              until ollama list >/dev/null 2>&1; do kill -0 $!; sleep 1; done
              for model in $MODELS; do ollama show "$model" || ollama pull "$model"; done
          envFrom:
            - configMapRef:
                name: models
          env:
            - {name: HOME, value: /tmp}
            - {name: OLLAMA_HOST, value: "127.0.0.1:11434"}
            - {name: OLLAMA_MODELS, value: /models}
            - {name: OLLAMA_NOPRUNE, value: "1"}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
        - {name: tmp, emptyDir: {}}

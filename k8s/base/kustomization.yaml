apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: devfarm

resources:
  - namespace.yaml
  - network-policies.yaml
  - reconciler.yaml
  - planning.yaml
  - execution.yaml
  - verification.yaml
  - optimization.yaml
  - editor.yaml
  - ollama.yaml
  - model-pull.yaml
  - postgres.yaml

configMapGenerator:
  - name: settings
    literals:
      - DEVFARM_TLS_DIR=/etc/devfarm/tls
      - DEVFARM_SANDBOX=landlock
      - OLLAMA_HOST=http://ollama:11434
  - name: models
    literals:
      # With spaces between them.
      - MODELS=qwen2.5-coder:3b-instruct

patches:
  - path: every-process.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=devfarm
  - path: every-pod.yaml
    target:
      kind: Deployment|StatefulSet|Job

labels:
  - pairs:
      app.kubernetes.io/part-of: devfarm

# Nothing here talks to Kubernetes.
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# A Service called ollama would otherwise set OLLAMA_PORT, and so on.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]
    # It bars user namespaces, and so bubblewrap. It allows Landlock.
    seccompProfile:
      type: RuntimeDefault

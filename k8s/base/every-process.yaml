# What the reconciler and the five layers have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-process
spec:
  template:
    spec:
      securityContext:
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      containers:
        - name: devfarm
          image: devfarm:0.1.0
          envFrom:
            - configMapRef:
                name: settings
          ports:
            - {name: grpc, containerPort: 8443}
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 9464}
          # The kubelet has no certificate, so health has a port of its own.
          startupProbe:
            grpc: {port: 8081}
            periodSeconds: 2
            timeoutSeconds: 2
            # A reconciler waits ten minutes for its database.
            failureThreshold: 330
          readinessProbe:
            grpc: {port: 8081}
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 8081}
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: tls, mountPath: /etc/devfarm/tls, readOnly: true}
            - {name: caches, mountPath: /var/lib/devfarm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: caches, emptyDir: {}}
        - {name: tmp, emptyDir: {}}

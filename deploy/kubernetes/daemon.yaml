# Always one replica: a data directory has one daemon, and a bot has one connection.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: daemon
spec:
  replicas: 1
  serviceName: daemon
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: tetherline
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: daemon
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: daemon
          image: tetherline
          args: [tetherline, serve, --config, /etc/tetherline/config.toml]
          envFrom:
            - secretRef:
                name: secrets
          livenessProbe:
            exec:
              command: [tetherline, status, --json]
            initialDelaySeconds: 30
            periodSeconds: 60
            timeoutSeconds: 20
          resources:
            # Most of it is for the `kubectl` that each live agent takes.
            requests: { cpu: 100m, memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: home, mountPath: /home/tetherline }
            - { name: config, mountPath: /etc/tetherline, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: config
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }

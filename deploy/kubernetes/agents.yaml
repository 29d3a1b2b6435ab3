# Each pod is one runner in config.toml and one name in rbac.yaml. Its volume holds its work
# directory and its sessions, which is why a session stays with its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  replicas: 2
  serviceName: agent
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: tetherline-agent
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: tetherline-agent
          args: [sh, -c, mkdir -p work && exec sleep infinity]
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: home, mountPath: /home/tetherline }
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }

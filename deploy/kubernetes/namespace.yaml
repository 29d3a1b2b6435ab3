apiVersion: v1
kind: Namespace
metadata:
  name: tetherline
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Nothing needs to connect in: `kubectl exec` and `port-forward` do not cross the pod network.
# A webhook platform needs a rule of its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-ingress
spec:
  podSelector: {}
  policyTypes: [Ingress]

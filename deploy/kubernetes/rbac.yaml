apiVersion: v1
kind: ServiceAccount
metadata:
  name: daemon
---
# The daemon may run commands in the agent pods, and nothing else. Name each pod here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: run-agents
rules:
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [agent-0, agent-1]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    resourceNames: [agent-0, agent-1]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: run-agents
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: run-agents
subjects:
  - kind: ServiceAccount
    name: daemon

# What a Vonk driver may do in one namespace: kubectl apply --namespace NAME -f rbac.yaml
# Bind the same role to the people who run `vonk submit`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vonk
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vonk
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete, deletecollection]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, delete]
  - apiGroups: [""] # Optional: they say why a pod waits.
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vonk
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: vonk
subjects:
  - kind: ServiceAccount
    name: vonk

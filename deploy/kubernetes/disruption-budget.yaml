apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gpserve

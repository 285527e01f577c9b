# To do without keys on EKS, annotate it with eks.amazonaws.com/role-arn.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpserve

# docs/deployment.md says how to add the image and the tokens.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: gpserve
    includeSelectors: true
resources:
  - autoscaler.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
  - volume-claim.yaml

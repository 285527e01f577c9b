# The base, with its store in a bucket and no volume. docs/deployment.md says what to add.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../kubernetes
  - service-account.yaml
patches:
  - path: deployment.yaml
  - patch: |
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: gpserve}
      $patch: delete

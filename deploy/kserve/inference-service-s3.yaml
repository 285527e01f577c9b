# Every model in the bucket that deploy/kubernetes-s3 writes to, each at /v2/models/NAME. There is no
# storageUri, because the server reads the bucket itself. Name your own bucket below.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: gpserve-models
spec:
  predictor:
    serviceAccountName: gpserve
    model:
      modelFormat: {name: gpserve}
      runtime: gpserve
      protocolVersion: v2
      env:
        - {name: GPSERVE_STORE, value: "s3://my-bucket/gpserve"}
      envFrom:
        - secretRef: {name: gpserve-store}

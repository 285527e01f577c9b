# Every model in the store that deploy/kubernetes writes to, each at /v2/models/NAME.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: gpserve-models
spec:
  predictor:
    model:
      modelFormat: {name: gpserve}
      runtime: gpserve
      protocolVersion: v2
      storageUri: pvc://gpserve/

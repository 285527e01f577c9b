# Serves a gpserve store, read-only, by the Open Inference Protocol. Name your own image below.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: gpserve
spec:
  supportedModelFormats:
    - {name: gpserve, version: "1", autoSelect: true}
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: gpserve
      env:
        - {name: GPSERVE_STORE, value: /mnt/models}
        - {name: GPSERVE_READ_ONLY, value: "1"}
        - {name: GPSERVE_HTTP_LISTEN, value: "0.0.0.0:8080"}
        - {name: GPSERVE_LISTEN, value: "127.0.0.1:50051"}
        - {name: GPSERVE_TOKEN_FILE, value: /etc/gpserve/tokens}
        - {name: GPSERVE_LOG_FORMAT, value: json}
        - {name: GPSERVE_DRAIN_DELAY, value: "4"}
      ports:
        - {containerPort: 8080, protocol: TCP}
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 2
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
        timeoutSeconds: 5
        failureThreshold: 6
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
        - {name: tokens, mountPath: /etc/gpserve, readOnly: true}
  volumes:
    - name: tokens
      secret: {secretName: gpserve}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpserve
spec:
  # The autoscaler sets the number of replicas.
  # gRPC looks a name up at most once in 30 s, and only after it has lost a replica. So one replica
  # must outlive the one before by that and the drain's delay, or clients know of none that is left.
  minReadySeconds: 45
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The drain's delay, its timeout of 25 s, and some to spare.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        # This opens the tokens. A shared volume may ignore it: see prepare-volume.yaml.
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gpserve
      containers:
        - name: gpserve
          image: gpserve
          env:
            - {name: GPSERVE_TOKEN_FILE, value: /etc/gpserve/tokens}
            - {name: GPSERVE_METRICS_LISTEN, value: "0.0.0.0:9090"}
            - {name: GPSERVE_LOG_FORMAT, value: json}
            - {name: GPSERVE_MAX_CONNECTION_AGE, value: "120"}
            - {name: GPSERVE_DRAIN_DELAY, value: "10"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
          livenessProbe:
            grpc: {port: 50052}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "2", memory: 4Gi}
            # Fits get two threads. The half core keeps a fit from getting predictions throttled.
            limits: {cpu: 2500m, memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: store, mountPath: /var/lib/gpserve}
            - {name: tokens, mountPath: /etc/gpserve, readOnly: true}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: gpserve}
        - name: tokens
          secret: {secretName: gpserve, defaultMode: 0440}

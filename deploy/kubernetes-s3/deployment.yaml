apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpserve
spec:
  template:
    spec:
      serviceAccountName: gpserve
      containers:
        - name: gpserve
          env:
            # Required here, or a pod could start without it and keep its models in a folder.
            - name: GPSERVE_STORE
              valueFrom:
                secretKeyRef: {name: gpserve-store, key: GPSERVE_STORE}
          # AWS_REGION, and any endpoint and keys.
          envFrom:
            - secretRef: {name: gpserve-store}
          volumeMounts:
            - {mountPath: /var/lib/gpserve, $patch: delete}
      volumes:
        - {name: store, $patch: delete}

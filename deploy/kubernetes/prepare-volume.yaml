# Not part of the base. By default Kubernetes applies fsGroup only to ReadWriteOnce volumes, so a
# shared one may arrive owned by root. If the server says that it cannot write its store, run this
# once. It needs the "baseline" level of pod security, and storage that does not squash root.
apiVersion: batch/v1
kind: Job
metadata:
  name: gpserve-prepare-volume
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: chown
          image: gpserve
          command: [chown, --recursive, "10001:10001", /var/lib/gpserve]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN, DAC_OVERRIDE]}
          volumeMounts:
            - {name: store, mountPath: /var/lib/gpserve}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: gpserve}

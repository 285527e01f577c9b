apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gpserve
spec:
  # Every replica mounts it. It needs hard links and flock, as NFS 4 and CephFS have.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi

apiVersion: v1
kind: Service
metadata:
  name: gpserve
spec:
  # Headless, so that a client can balance each call. A cluster IP would pin it to one replica.
  clusterIP: None
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}

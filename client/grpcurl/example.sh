#!/usr/bin/env bash
# The API from a shell. The server describes itself, so grpcurl needs no .proto file.
set -euo pipefail
server=${GPSERVE_SERVER:-127.0.0.1:50051}

grpcurl -plaintext "$server" grpc.health.v1.Health/Check

grpcurl -plaintext -d '{
  "name": "braking", "target": "metres",
  "table": {"columns": [
    {"name": "speed",  "numbers": [20, 30, 40, 50, 60, 70, 80, 90]},
    {"name": "metres", "numbers": [6.1, 13.4, 19.2, 29.8, 35.3, 51.7, 58.6, 77.9]}]}
}' "$server" gpserve.v1.GpService/Fit

grpcurl -plaintext -d '{
  "model": "braking",
  "table": {"columns": [{"name": "speed", "numbers": [35, 75]}]}
}' "$server" gpserve.v1.GpService/ConditionalDensity

grpcurl -plaintext -d '{"model": "braking"}' "$server" gpserve.v1.GpService/DeleteModel

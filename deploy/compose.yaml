# Make a token, then start. The server's user must be able to read the file.
#   openssl rand -hex 32 > deploy/token && chmod 644 deploy/token
#   docker compose -f deploy/compose.yaml up --build --wait
#   gpserve list --token-file deploy/token
name: gpserve
services:
  gpserve:
    build: ..
    image: gpserve
    ports:
      - 127.0.0.1:50051:50051
    environment:
      GPSERVE_TOKEN_FILE: /run/secrets/token
    secrets:
      - token
    volumes:
      - store:/var/lib/gpserve
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
secrets:
  token:
    file: ./token
volumes:
  store:

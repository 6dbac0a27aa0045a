x-gradeloop: &gradeloop
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    DATABASE_URL: postgresql://gradeloop@postgres:5432/gradeloop
    BROKER_URL: redis://valkey:6379/0
    # Only these containers reach the web server, and the proxy discards what a visitor says of their own address.
    GRADELOOP_TRUSTED_PROXIES: "*"
  volumes: ["home:/data", "models:/models"]
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_healthy }

x-worker: &worker
  <<: *gradeloop
  # A run saves a checkpoint when its worker is stopped.
  stop_grace_period: 10m
  # Ranks and vLLM share memory, of which Docker gives 64 MB.
  shm_size: 16gb
  healthcheck:
    test: [CMD, gradeloop, doctor, heartbeat, --timeout, "20"]
    interval: 1m
    timeout: 45s
    start_period: 10m

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      GRADELOOP_PUBLIC_URL: ${GRADELOOP_PUBLIC_URL:?Set it in docker/.env}
      CERTIFICATE: ${CERTIFICATE:-internal}
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "./certificates:/certificates:ro", "proxy:/data"]
    depends_on:
      web: { condition: service_healthy }

  web:
    <<: *gradeloop
    build: { context: .., dockerfile: docker/Dockerfile, target: web }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 10s
      # The first start of a new version may index every rollout.
      start_period: 30m

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    hostname: gpu-worker
    build: { context: .., dockerfile: docker/Dockerfile, target: gpu-worker }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  cpu-worker:
    <<: *worker
    profiles: [cpu]
    hostname: cpu-worker
    build: { context: .., dockerfile: docker/Dockerfile, target: cpu-worker }

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_USER: gradeloop
      POSTGRES_PASSWORD: ${PGPASSWORD:?Set it in docker/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, gradeloop]
      interval: 5s
      start_period: 5m

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    # A message only wakes a worker, so none needs saving.
    command: [valkey-server, --save, "", --protected-mode, "no"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

volumes:
  database:
  home:
  models:
  proxy:

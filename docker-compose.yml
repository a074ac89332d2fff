# make secrets && docker compose up --detach
# docs/deploy.md explains it. Only the web and S3 ports are published, and only on loopback.
name: cropclaim

x-app: &app
  image: cropclaim:0.1.0-cpu
  # Only `migrate` builds it. Several builds of one name collide.
  pull_policy: never
  init: true
  restart: unless-stopped
  environment: &settings
    CROPCLAIM_DATABASE_URL: postgresql://cropclaim:${POSTGRES_PASSWORD:?run make secrets}@postgres:5432/cropclaim
    CROPCLAIM_BROKER_URL: redis://:${REDIS_PASSWORD:?run make secrets}@redis:6379/0
    CROPCLAIM_S3_ENDPOINT_URL: http://s3:8333
    CROPCLAIM_STORAGE_URL: s3://cropclaim
    CROPCLAIM_WATCH: s3://claims
    CROPCLAIM_EVENT_SECRET: ${EVENT_SECRET:?run make secrets}
    CROPCLAIM_LOG_FORMAT: json
    CROPCLAIM_DEFAULT_MODEL: ${DEFAULT_MODEL:-field}
    AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run make secrets}
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make secrets}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
  # Shared, so that the default bundle's backbone is downloaded once.
  volumes: [cache:/home/cropclaim/.cache]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *app
  command: [worker]
  stop_grace_period: 2m
  healthcheck: {test: [CMD, cropclaim, doctor, --worker], interval: 30s, timeout: 20s, retries: 2, start_period: 2m}

services:
  postgres:
    image: postgres:18.6-bookworm
    user: postgres
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: cropclaim
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make secrets}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=cropclaim], interval: 5s, retries: 20}

  redis:
    image: redis:8.8.0
    user: redis
    restart: unless-stopped
    # The ledger holds the work, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run make secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make secrets}
    healthcheck: {test: [CMD-SHELL, redis-cli ping | grep -q PONG], interval: 5s, retries: 20}

  s3:
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    restart: unless-stopped
    entrypoint: [weed]
    # The filer serves objects without credentials, so only the S3 port listens beyond the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run make secrets}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make secrets}
      WEED_NOTIFICATION_WEBHOOK_ENABLED: "true"
      WEED_NOTIFICATION_WEBHOOK_ENDPOINT: http://web:8000/events
      WEED_NOTIFICATION_WEBHOOK_BEARER_TOKEN: ${EVENT_SECRET:?run make secrets}
      WEED_NOTIFICATION_WEBHOOK_PATH_PREFIXES: /buckets/claims/
    ports: ["${S3_ADDRESS:-127.0.0.1}:8333:8333"]
    volumes: [photos:/data]
    healthcheck: {test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"], interval: 5s, retries: 30}

  migrate:
    <<: *app
    build: {context: ., dockerfile: deploy/Dockerfile, args: {EXTRA: cpu}}
    command: [migrate]
    restart: on-failure
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}

  web:
    <<: *app
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      # The proxy that adds TLS. Only its word on the client's address and scheme is taken.
      FORWARDED_ALLOW_IPS: ${PROXY_ADDRESS:-127.0.0.1}
    ports: ["${WEB_ADDRESS:-127.0.0.1}:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      start_period: 30s

  beat:
    <<: *app
    command: [beat]
    healthcheck: {test: [CMD, cropclaim, doctor, --beat], interval: 30s, timeout: 20s, retries: 2, start_period: 1m}

  worker:
    <<: *worker
    deploy:
      replicas: ${CPU_WORKERS:-1}

  # CPU_WORKERS=0 docker compose --profile gpu up --detach
  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: cropclaim:0.1.0-gpu
    build: {context: ., dockerfile: deploy/Dockerfile, args: {EXTRA: gpu}}
    environment:
      <<: *settings
      CROPCLAIM_DEVICE: cuda
    deploy:
      resources:
        reservations:
          # Hardware JPEG decoding needs `video`. Naming it replaces the defaults, so they are named too.
          devices: [{driver: nvidia, count: 1, capabilities: [gpu, compute, utility, video]}]

volumes:
  postgres:
  photos:
  cache:

# A facility on one machine. docs/operations.md says how to start it.
name: vesigram

x-vesigram: &vesigram
  build: .
  image: vesigram
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    VESIGRAM_DATABASE_URL: postgresql+psycopg://vesigram:${POSTGRES_PASSWORD:?put one in .env}@postgres/vesigram
    VESIGRAM_BROKER_URL: redis://redis/0
    VESIGRAM_STORAGE_URL: file:///files
  volumes:
    - files:/files
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *vesigram
    command: serve --host 0.0.0.0 --no-worker
    ports:
      - "${API_ADDRESS:-127.0.0.1:8000}:8000"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s

  worker:
    <<: *vesigram
    command: worker
    healthcheck:
      # The reaper touches this file in each round that reaches the database.
      test: [CMD-SHELL, "find /data/alive -mmin -1 | grep -q ."]
      interval: 30s

  redis:
    image: redis:7.2.7-bookworm
    # It holds nothing that the job table does not, so it keeps nothing.
    command: [redis-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  postgres:
    image: postgres:16.8-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: vesigram
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, vesigram]
      interval: 5s

volumes:
  database:
  files:

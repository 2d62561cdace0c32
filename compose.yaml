# Postgres, the dashboard and two workers. docs/operations.md says how to start them.
x-codejury: &codejury
  build: .
  restart: unless-stopped
  stop_grace_period: 30s # a little over WORKER_STOP_SECONDS
  depends_on:
    postgres:
      condition: service_healthy
  env_file: .env
  environment:
    CODEJURY_DATABASE_URL: postgresql://codejury@postgres/codejury
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    CODEJURY_SECRET_KEY: ${CODEJURY_SECRET_KEY:?set it in .env}
    WORKER_EMBEDDED: "false"

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: codejury
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=codejury]
      interval: 2s
      retries: 30

  dashboard:
    <<: *codejury
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *codejury
    command: [worker, --metrics-host=0.0.0.0, --metrics-port=9464]
    deploy:
      replicas: 2

volumes:
  database:

# UNTESTED: this file has never been run. docs/deploy.md has the steps.
# Two gateways, one of which stands by, and a hub, on one PostgreSQL.
x-postern: &postern
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  env_file: postern.env
  environment:
    POSTERN_STORE_URL: postgres://postern:${DATABASE_PASSWORD:?set it in deploy/.env}@database/postern
  volumes:
    - ./config.yaml:/home/node/.postern/config.yaml:ro
    - work:/home/node/work
  depends_on:
    database: { condition: service_healthy }

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: postern
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postern]
      interval: 5s
      retries: 12

  gateway:
    <<: *postern
    deploy: { replicas: 2 }

  hub:
    <<: *postern
    command: [mcp, serve, --hub, --http, "0.0.0.0:8765"]
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8765/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 10s

volumes:
  database:
  work:

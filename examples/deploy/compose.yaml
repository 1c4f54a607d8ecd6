# Countersign on PostgreSQL. In this folder of a checkout, since it builds the image:
#
#   countersign init                            # then edit countersign.yaml
#   chmod a+r countersign.yaml                  # the container has its own user
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" > .env
#   docker compose up                           # logs the first administrator's link
services:
  countersign:
    build: ../..
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"] # put a TLS proxy in front
    env_file: .env # also for each ${NAME} in the configuration
    environment:
      COUNTERSIGN_DATABASE: postgres://countersign:${POSTGRES_PASSWORD:?set it in .env}@postgres/countersign?sslmode=disable
    volumes:
      - ./countersign.yaml:/etc/countersign/countersign.yaml:ro
      - data:/data # the audit key
    stop_grace_period: 60s # longer than any tool's timeout
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: countersign
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=countersign]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:

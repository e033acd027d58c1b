# A game server with its database and monitoring, on one machine. docs/deploy.md describes it.
name: slackline

x-check: ${EXPERIMENTS:+${EXPERIMENTS_FOLDER:?set it to the folder of the experiment file, and EXPERIMENTS to the name alone}}

x-slackline: &slackline
  image: slackline
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { nofile: 65536 }

x-database: &database
  SLACKLINE_DATABASE_URL: postgres://slackline@postgres/slackline?sslmode=disable
  PGPASSWORD_FILE: /run/secrets/postgres_password

x-after-setup: &after-setup
  setup: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17-bookworm
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB, -c, jit=off]
    environment:
      POSTGRES_USER: slackline
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password, reader_password]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./reader.sql:/docker-entrypoint-initdb.d/reader.sql:ro
    shm_size: 256m
    healthcheck:
      # Over TCP: while the image sets the cluster up, it answers only on its socket.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, slackline]
      interval: 2s
      retries: 60
    restart: unless-stopped

  # Builds the image, migrates the schema, and lets Grafana's role read it.
  setup:
    <<: *slackline
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    command: [database, reader, slackline_reader]
    environment: *database
    secrets: [postgres_password]
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  server:
    <<: *slackline
    command:
      - serve
      - --name=${SERVER_NAME:-server}
      - --experiments=/etc/slackline/experiments/${EXPERIMENTS:-four-windows.toml}
      - --http=0.0.0.0:7400
      # The port is open only to the other containers and to this machine's loopback.
      - --allow-cleartext
      - --udp=0.0.0.0:7410
      - --public-ip=${PUBLIC_IP:-127.0.0.1}
      - --secret-file=/run/secrets/server_secret
    environment: *database
    secrets: [postgres_password, server_secret]
    volumes:
      - spool:/data
      # The folder, since a mounted file would stay as it was when an editor replaces it.
      - ${EXPERIMENTS_FOLDER:-../../examples}:/etc/slackline/experiments:ro
    ports:
      - 127.0.0.1:7400:7400
      # A port for each 256 of the 1,000 players.
      - 7410-7413:7410-7413/udp
    # The drain takes up to 20 s, and the last rows up to 15 more.
    stop_grace_period: 40s
    depends_on: *after-setup
    restart: unless-stopped

  dashboard:
    <<: *slackline
    command: [dashboard, "--listen=0.0.0.0:7300", --allow-cleartext]
    environment:
      <<: *database
      SLACKLINE_DASHBOARD_TOKEN_FILE: /run/secrets/dashboard_token
      SLACKLINE_ADMIN_TOKEN_FILE: /run/secrets/admin_token
      HEALTH_URL: http://127.0.0.1:7300/readyz
    secrets: [postgres_password, dashboard_token, admin_token]
    ports: ["127.0.0.1:7300:7300"]
    depends_on: *after-setup
    restart: unless-stopped

  bots:
    <<: *slackline
    profiles: [bots]
    command: [bots, "--count=${BOTS:-100}", --secret-file=/run/secrets/server_secret]
    secrets: [server_secret]
    # Beside the server, where the address in their tokens leads to it.
    network_mode: service:server
    healthcheck: { disable: true }
    depends_on:
      server: { condition: service_healthy }
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../dashboards/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    # The image reads only its own GF_ variables from files.
    entrypoint: [sh, -c, "SLACKLINE_POSTGRES_PASSWORD=$$(cat /run/secrets/reader_password) exec /run.sh"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      SLACKLINE_POSTGRES_HOST: postgres:5432
      SLACKLINE_POSTGRES_USER: slackline_reader
      SLACKLINE_POSTGRES_DATABASE: slackline
      SLACKLINE_POSTGRES_SSLMODE: disable
      SLACKLINE_PROMETHEUS_URL: http://prometheus:9090
    secrets: [grafana_password, reader_password]
    volumes:
      - grafana:/var/lib/grafana
      - ../../dashboards/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../../dashboards/grafana/dashboards:/var/lib/grafana/dashboards/slackline:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: *after-setup
    restart: unless-stopped

volumes:
  grafana:
  postgres:
  prometheus:
  spool:

secrets:
  admin_token: { file: secrets/admin_token }
  dashboard_token: { file: secrets/dashboard_token }
  grafana_password: { file: secrets/grafana_password }
  postgres_password: { file: secrets/postgres_password }
  reader_password: { file: secrets/reader_password }
  server_secret: { file: secrets/server_secret }

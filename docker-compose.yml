# The whole cluster on one host; docs/cluster.md explains it. `make .env` writes the secrets.
# Nothing here speaks TLS, so every port is published on loopback alone.
name: moodwire

# moodwire gets all of `.env`, and refuses a misspelt setting there. These lines override it.
x-overrides: &overrides
  MOODWIRE_HOST: 0.0.0.0 # for Prometheus and the published port; the page then needs its token
  MOODWIRE_PORT: 8642 # the one in `.env` is the published port
  # Each secret goes only to the services that need it.
  ELASTIC_PASSWORD: ""
  KIBANA_PASSWORD: ""
  KIBANA_KEY: ""
  WORKER_PASSWORD: ""
  MOODWIRE_TOKEN: ""
  MOODWIRE_READ_TOKEN: ""
  MOODWIRE_X_BEARER_TOKEN: ""
  # These may also be set in the shell, which then wins.
  MOODWIRE_BRANDS: ${MOODWIRE_BRANDS:-}
  MOODWIRE_TOPICS: ${MOODWIRE_TOPICS:-}
  MOODWIRE_MUTED: ${MOODWIRE_MUTED:-}
  MOODWIRE_SENSITIVITY: ${MOODWIRE_SENSITIVITY:-}
  MOODWIRE_SPREADING: ${MOODWIRE_SPREADING:-}
  MOODWIRE_RULES: ${MOODWIRE_RULES:-}
  MOODWIRE_ROUTES: ${MOODWIRE_ROUTES:-}
  MOODWIRE_PUBLIC_URL: ${MOODWIRE_PUBLIC_URL:-}
  MOODWIRE_WEBHOOK_URL: ${MOODWIRE_WEBHOOK_URL:-}
  MOODWIRE_WEBHOOK_FORMAT: ${MOODWIRE_WEBHOOK_FORMAT:-}
  MOODWIRE_RETENTION_DAYS: ${MOODWIRE_RETENTION_DAYS:-}
  MOODWIRE_LOG_FORMAT: ${MOODWIRE_LOG_FORMAT:-}
  MOODWIRE_X_DAILY_POSTS: ${MOODWIRE_X_DAILY_POSTS:-}
  MOODWIRE_PREFIX: ${MOODWIRE_PREFIX:-}
  HTTPS_PROXY:
  NO_PROXY:

x-tokens: &tokens
  MOODWIRE_TOKEN: ${MOODWIRE_TOKEN:-} # without one, the page refuses to start
  MOODWIRE_READ_TOKEN: ${MOODWIRE_READ_TOKEN:-}

x-moodwire: &moodwire
  build: .
  env_file: .env
  environment: &settings
    <<: *overrides
    MOODWIRE_KAFKA_BROKERS: kafka:19092
    MOODWIRE_ELASTICSEARCH_URL: http://elasticsearch:9200
    MOODWIRE_ELASTICSEARCH_USERNAME: moodwire
    MOODWIRE_ELASTICSEARCH_PASSWORD: ${WORKER_PASSWORD:?run make .env}
    MOODWIRE_KIBANA_URL: ""
  depends_on:
    setup: { condition: service_completed_successfully }
  restart: unless-stopped
  stop_grace_period: 20s

# A stuck worker exits by itself, and is restarted. This shows one that waits for a server.
x-ready: &ready
  test:
    - CMD
    - python
    - -c
    - from urllib.request import urlopen; urlopen("http://127.0.0.1:8642/readyz", timeout=5)
  interval: 10s
  start_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: CONTROLLER://:29093,INTERNAL://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OPTS: -XX:-UseBASE64Intrinsics # against CVE-2026-114938 in the image's Java
    healthcheck:
      test: /opt/kafka/bin/kafka-cluster.sh api-versions --bootstrap-server localhost:19092
      interval: 10s
      timeout: 20s
      retries: 20
    restart: unless-stopped

  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.5.7
    ports: ["127.0.0.1:9200:9200"]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?run make .env}
      ES_JAVA_OPTS: -Xms1g -Xmx1g -XX:-UseBASE64Intrinsics # as for Kafka
    healthcheck:
      test: curl -fs -u "elastic:$$ELASTIC_PASSWORD" localhost:9200
      interval: 5s
      retries: 60
    restart: unless-stopped

  # Gives Kibana its password, and the workers a user that reaches only our indices.
  users:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.5.7
    depends_on:
      elasticsearch: { condition: service_healthy }
    environment:
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?run make .env}
      KIBANA_PASSWORD: ${KIBANA_PASSWORD:?run make .env}
      WORKER_PASSWORD: ${WORKER_PASSWORD:?run make .env}
    entrypoint: ["bash", "-ec"]
    command:
      - |
        post() {
          curl -fsS --retry 30 --retry-delay 2 --retry-connrefused -u "elastic:$$ELASTIC_PASSWORD" \
            -H "content-type: application/json" "elasticsearch:9200/_security/$$1" -d "$$2"
        }
        post user/kibana_system/_password '{"password": "'"$$KIBANA_PASSWORD"'"}'
        post role/moodwire '{"cluster": ["monitor"],
          "indices": [{"names": ["${MOODWIRE_PREFIX:-moodwire}-*"], "privileges": ["all"]}]}'
        post user/moodwire '{"password": "'"$$WORKER_PASSWORD"'", "roles": ["moodwire"]}'

  kibana:
    image: docker.elastic.co/kibana/kibana:9.5.7
    ports: ["127.0.0.1:5601:5601"]
    depends_on:
      users: { condition: service_completed_successfully }
    environment:
      ELASTICSEARCH_HOSTS: http://elasticsearch:9200
      ELASTICSEARCH_USERNAME: kibana_system
      ELASTICSEARCH_PASSWORD: ${KIBANA_PASSWORD:?run make .env}
      XPACK_ENCRYPTEDSAVEDOBJECTS_ENCRYPTIONKEY: ${KIBANA_KEY:?run make .env}
    healthcheck:
      test: curl -fs localhost:5601/api/status | grep -q '"level":"available"'
      interval: 5s
      retries: 60
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.14.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./dashboards:/etc/prometheus:ro", "prometheus:/prometheus"]
    command: ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
    healthcheck:
      test: wget -qO- localhost:9090/-/ready
      interval: 10s
    restart: unless-stopped

  alertmanager:
    image: quay.io/prometheus/alertmanager:v0.34.0
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./dashboards:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    healthcheck:
      test: wget -qO- localhost:9093/-/ready
      interval: 10s
    restart: unless-stopped

  setup:
    <<: *moodwire
    command: ["setup"]
    environment: &administering
      <<: *settings
      MOODWIRE_ELASTICSEARCH_USERNAME: elastic
      MOODWIRE_ELASTICSEARCH_PASSWORD: ${ELASTIC_PASSWORD:?run make .env}
    depends_on:
      kafka: { condition: service_healthy }
      users: { condition: service_completed_successfully }
    restart: "no"

  # Apart from setup, so that nothing else waits for Kibana.
  dashboards:
    <<: *moodwire
    command: ["setup"]
    environment:
      <<: *administering
      MOODWIRE_KIBANA_URL: http://kibana:5601
    depends_on:
      setup: { condition: service_completed_successfully }
      kibana: { condition: service_healthy }
    restart: "no"

  worker:
    <<: *moodwire
    command: ["worker", "--role", "${WORKER_ROLE:-all}"]
    healthcheck: *ready
    deploy: { replicas: 2 }

  page:
    <<: *moodwire
    command: ["serve"]
    ports: ["127.0.0.1:${MOODWIRE_PORT:-8642}:8642"]
    environment:
      <<: [*tokens, *settings]

  gpu-labeler:
    <<: *moodwire
    profiles: ["gpu"]
    build: { context: ., target: gpu }
    command: ["worker", "--role", "labeler"]
    healthcheck: *ready
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: ["gpu"] }]

  # Under a profile, so that invented tweets never mix with real ones unasked.
  demo-feed:
    <<: *moodwire
    profiles: ["demo"]
    command: ["produce", "demo"]

  # In place of all the above: `docker compose up -d watch`. docs/service.md explains it.
  watch:
    build: .
    profiles: ["watch"]
    command: watch ${WATCH_SOURCES:-bluesky}
    ports: ["127.0.0.1:${MOODWIRE_PORT:-8642}:8642"]
    volumes: ["watch:/home/moodwire"]
    env_file: .env
    environment:
      <<: [*tokens, *overrides]
      MOODWIRE_X_BEARER_TOKEN: ${MOODWIRE_X_BEARER_TOKEN:-}
    healthcheck:
      <<: *ready
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8642/healthz", timeout=5)
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  watch:
  kafka:
  elasticsearch:
  prometheus:
  alertmanager:

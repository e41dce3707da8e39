# Airflow with this provider, the example DAGs and a PostgreSQL warehouse, for trying things on one machine.
#
#   docker compose up -d                                  then open http://127.0.0.1:8080 as `admin`
#   docker compose logs api-server | grep "Password for"  shows the password
#   docker compose run --rm demo                          the same as `make demo`
name: airflow-provider-integrity

x-image: &image
  build:
    context: .
    dockerfile_inline: |
      FROM apache/airflow:3.3.2
      COPY --chown=airflow pyproject.toml README.md LICENSE /opt/integrity/
      COPY --chown=airflow airflow_provider_integrity /opt/integrity/airflow_provider_integrity
      COPY --chown=airflow scripts/demo.py /opt/integrity/scripts/
      RUN pip install --no-cache-dir "apache-airflow==3.3.2" "/opt/integrity[postgres]"

x-airflow: &airflow
  <<: *image
  environment:
    AIRFLOW__CORE__DAGS_FOLDER: /opt/integrity/dags
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:airflow@metadata/airflow
    AIRFLOW_CONN_INTEGRITY_POSTGRES: postgres://warehouse:warehouse@warehouse:5432/warehouse
  volumes:
    - ./dags:/opt/integrity/dags:ro
    # The logs, the reports, and the keys that `migrate` generates.
    - airflow-home:/opt/airflow
  depends_on:
    migrate: {condition: service_completed_successfully}
    warehouse: {condition: service_healthy}

x-postgres: &postgres
  image: postgres:15
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1]
    interval: 2s
    retries: 30

services:
  metadata:
    <<: *postgres
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: airflow}
    volumes: ["metadata:/var/lib/postgresql/data"]

  warehouse:
    <<: *postgres
    environment: {POSTGRES_USER: warehouse, POSTGRES_PASSWORD: warehouse}
    ports: ["127.0.0.1:5433:5432"]
    volumes: ["warehouse:/var/lib/postgresql/data"]

  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    depends_on:
      metadata: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  demo:
    <<: *image
    profiles: [demo]
    command: [python, /opt/integrity/scripts/demo.py]
    volumes: ["./dags:/opt/integrity/dags:ro"]

volumes:
  airflow-home:
  metadata:
  warehouse:

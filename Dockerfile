FROM python:3.11-slim

WORKDIR /src
COPY . .
# On ARM, Faust has no wheels.
RUN apt-get update && apt-get install -y --no-install-recommends g++ \
    && pip install --no-cache-dir -c constraints.txt ".[opensearch]" \
    && apt-get purge -y --auto-remove g++ && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 moodwire

USER moodwire
WORKDIR /home/moodwire
ENTRYPOINT ["moodwire"]

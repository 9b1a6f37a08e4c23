FROM python:3.11-slim

WORKDIR /src
COPY . .
RUN pip install --no-cache-dir -c constraints.txt ".[opensearch]" \
    && useradd --create-home --uid 10001 moodwire

USER moodwire
WORKDIR /home/moodwire
ENTRYPOINT ["moodwire"]

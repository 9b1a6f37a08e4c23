#!/bin/sh
# `make smoke`: starts the compose stack under another name, checks it end to end, and removes it.
set -eu
export MOODWIRE_WEBHOOK_URL= MOODWIRE_ROUTES= MOODWIRE_BRANDS= MOODWIRE_PORT= MOODWIRE_PREFIX= # so that invented tweets page nobody
compose="docker compose --project-name moodwire-smoke --profile demo"
trap '$compose down --volumes' EXIT
$compose up --build --detach

check() {
  for _ in $(seq 100); do
    if curl -fsg ${4:+-u "$4"} "$2" | grep -Eq "$3"; then
      echo "ok: $1"
      return
    fi
    sleep 3
  done
  $compose logs --tail 40
  echo "failed: $1" >&2
  exit 1
}

login="elastic:$(sed -n 's/^ELASTIC_PASSWORD=//p' .env)"
check "tweets labelled by the MHLSTM are in Elasticsearch" \
  "127.0.0.1:9200/moodwire-tweets-*/_count?q=model:mhlstm" '"count":[1-9]' "$login"
check "the page takes its token" \
  "127.0.0.1:8642/?token=$(sed -n 's/^MOODWIRE_TOKEN=//p' .env)" 'See Other'
check "Prometheus scrapes two workers" \
  "127.0.0.1:9090/api/v1/query?query=sum(up)" ',"2"\]'
check "no worker waits for anything" \
  "127.0.0.1:9090/api/v1/query?query=sum(moodwire_waiting)" ',"0"\]'
check "Alertmanager is ready" "127.0.0.1:9093/-/ready" OK
check "the demo's brands have mentions" \
  "127.0.0.1:9200/moodwire-mentions-*/_count" '"count":[1-9]' "$login"

# An import accepts panels that Kibana then drops. Only the Dashboards API warns of them.
for name in overview incident voices; do
  url="127.0.0.1:5601/api/dashboards/moodwire-$name"
  check "Kibana has the dashboard $name" "$url" '"panels"' "$login"
  dashboard=$(curl -fsg -u "$login" "$url")
  case $dashboard in *'"dropped_panel"'* | *'"dropped_property"'*)
    printf 'failed: Kibana drops a part of %s: %s\n' "$name" "${dashboard#*\"warnings\"}" >&2
    exit 1
  esac
done

route:
  receiver: nobody

receivers:
  - name: nobody # alerts show at http://127.0.0.1:9093

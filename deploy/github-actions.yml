# Copy to .github/workflows/conform.yml, and put your own broker in place of the service.
name: conform

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # Pin a version: all shards must run the same one.
  CONFORM: github.com/conform/conform/cmd/conform@latest

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    services:
      broker:
        image: rabbitmq:4.2
        ports: ["5672:5672"]
        env:
          RABBITMQ_DEFAULT_USER: conform
          RABBITMQ_DEFAULT_PASS: conform
        options: >-
          --health-cmd "gosu rabbitmq rabbitmq-diagnostics -q check_port_connectivity"
          --health-interval 5s --health-retries 24
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: "1.26", cache: false}
      - run: go install "$CONFORM"
      - name: Run this shard
        env:
          CONFORM_URL: amqp://conform:conform@localhost:5672/
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # The verdict is the report job's to give, so a shard succeeds once it has written its results.
        run: |
          touch known-failures.txt
          conform run --shard "$SHARD" --known known-failures.txt || test -f conform-out/results.json
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: conform-out/results.json

  report:
    needs: shard
    # A shard that could not run is then reported as missing, and fails this job.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v5
        with: {go-version: "1.26", cache: false}
      - run: go install "$CONFORM"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
      - run: conform report shard-*
      - if: ${{ !cancelled() }}
        run: cat conform-out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: conform-report
          path: conform-out

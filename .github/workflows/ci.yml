name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/fairlap
            ~/.cache/fairlap-tests
          key: ${{ runner.os }}-${{ hashFiles('requirements.lock', 'tests/**', 'src/fairlap/runners/**') }}
          restore-keys: ${{ runner.os }}-
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0  # The Android tests isolate adbd.
      - run: .ci/run

  # On x86-64, the job above runs these tests under QEMU. Here they run on real cores.
  arm:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/fairlap-tests
            ~/Library/Caches/fairlap-tests
          key: ${{ matrix.runner }}-${{ hashFiles('requirements.lock', 'tests/arm/**', 'tests/profiling/planting.py') }}
      - run: .ci/run arm
      - run: .venv/bin/fairlap devices --check --markdown >> "$GITHUB_STEP_SUMMARY"

  ios:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: >-
          xcodebuild build-for-testing -project src/fairlap/runners/apple/Fairlap.xcodeproj -scheme Fairlap
          -destination 'generic/platform=iOS Simulator' ARCHS=arm64 CODE_SIGNING_ALLOWED=NO

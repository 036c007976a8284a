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

name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: x86_64, runner: ubuntu-24.04}
          - {arch: aarch64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      # glibc 2.28 reaches back to JetPack 5. A static musl build could not load NVML.
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: "2_28"
          args: --release --locked --out dist
          before-script-linux: >-
            cargo build --release --locked
            -p stagefit -p hw-emulation -p init-profile -p configure-stage-memory &&
            mkdir -p dist &&
            tar -czf dist/stagefit-${{ matrix.arch }}-linux.tar.gz LICENSE-APACHE LICENSE-MIT
            -C target/release stagefit hw-emulation init-profile configure-stage-memory
      - name: Try the wheel
        run: python3 -m venv try && try/bin/pip install dist/*.whl && try/bin/stagefit probe
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}

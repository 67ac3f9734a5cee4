name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest runners, so that the binaries work with an older glibc.
          - { runner: ubuntu-22.04, platform: linux-x64 }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64 }
          - { runner: macos-15, platform: darwin-arm64 }
          - { runner: macos-15-intel, platform: darwin-x64 }
          - { runner: windows-2022, platform: win32-x64, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo xtask package
      - name: Archive the server
        env:
          SERVER: agentabi${{ matrix.suffix }}
          PLATFORM: ${{ matrix.platform }}
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$("target/release/$SERVER" --version)" = "agentabi $version"
          tar -czf "target/dist/agentabi-$version-$PLATFORM.tar.gz" \
            LICENSE-APACHE LICENSE-MIT -C target/release "$SERVER"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum agentabi-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes agentabi-* SHA256SUMS

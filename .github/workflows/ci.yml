name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # Cargo.toml's rust-version. A newer clippy would fail the build on lints of its own.
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked --no-fail-fast

  page:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: ./.github/actions/browser
      - run: .ci/page/run
      - run: cargo fetch --locked
      - run: ".ci/isolated cargo test --test it browser:: -- --ignored --test-threads 2"

  agents:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      HERDR_URL: https://github.com/herdrdev/herdr/releases/download/v0.8.2/herdr-linux-x86_64
      HERDR_SHA256: 976150a14d490c94b243ea2e1a7eb2dfb67f12e36b182db90936f6728e6aecf4
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: ./.github/actions/browser
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq faketime
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install herdr's release
        run: |
          herdr="$RUNNER_TEMP/herdr"
          curl --fail --location --silent --show-error --output "$herdr" "$HERDR_URL"
          echo "$HERDR_SHA256  $herdr" | sha256sum --check
          chmod +x "$herdr"
          echo "HERDR_BIN=$herdr" >>"$GITHUB_ENV"
      # Codex's sandbox needs user namespaces, which Ubuntu restricts.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/agents/run

  build:
    if: github.ref_type == 'tag'
    needs: [test, page, agents]
    strategy:
      matrix:
        include:
          # The container has glibc 2.31, so that the binary runs on older distros too.
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu, container: "rust:1.95-bullseye" }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, container: "rust:1.95-bullseye" }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names this version
        run: grep -q "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --target "$TARGET"
      # Cargo.toml's metadata for cargo binstall repeats these names.
      - name: Pack
        run: |
          name="herdr-spyglass-$GITHUB_REF_NAME-$TARGET"
          mkdir "$name" dist
          cp README.md LICENSE-* "$name"
          if [[ $RUNNER_OS == Windows ]]; then
            cp "target/$TARGET/release/herdr-spyglass.exe" "$name"
            7z a "dist/$name.zip" "$name"
          else
            cp "target/$TARGET/release/herdr-spyglass" "$name"
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum herdr-spyglass-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes herdr-spyglass-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

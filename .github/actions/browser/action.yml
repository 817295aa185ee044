name: Browser
description: Gives the tests the runner's Chrome, because the runner's chromedriver matches it and may not match its Chromium.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        mkdir "$RUNNER_TEMP/browser"
        ln -s "$(command -v google-chrome)" "$RUNNER_TEMP/browser/chromium"
        echo "$RUNNER_TEMP/browser" >>"$GITHUB_PATH"

# Copy to .github/workflows/. Spreads a review of every Python file over four runners.
# It needs the secret ANTHROPIC_API_KEY, and the variable SUBAGENT_GIT_URL: where to clone subagent.
name: Review every file
on: workflow_dispatch
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - name: Install subagent
        env:
          SOURCE: ${{ vars.SUBAGENT_GIT_URL }}
        run: cargo install --locked --git "$SOURCE" subagent
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Review this shard
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          git -c core.quotePath=false ls-files '*.py' |
            subagent run code-reviewer 'Review {}.' --each - --shard "$SHARD" \
              --max-budget-usd 5 >"$RUNNER_TEMP/results.jsonl"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.shard }}
          path: ${{ runner.temp }}/results.jsonl

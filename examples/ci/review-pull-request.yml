# Copy to .github/workflows/. Reviews a pull request with the agents and settings of its base
# branch, so that the pull request cannot rewrite its own reviewer.
# It needs the secret ANTHROPIC_API_KEY, and the variable SUBAGENT_GIT_URL: where to clone subagent.
name: Review
on: pull_request
permissions:
  contents: read
jobs:
  review:
    # GitHub gives a fork's pull request no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - name: Install subagent
        env:
          SOURCE: ${{ vars.SUBAGENT_GIT_URL }}
        run: cargo install --locked --git "$SOURCE" subagent
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          path: change
          fetch-depth: 2
          persist-credentials: false
      - name: Review the diff
        working-directory: change
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # The checkout is a merge commit, whose first parent is the base.
        run: |
          git diff HEAD^1 |
            subagent run code-reviewer 'Review this diff.' --config-from ../base \
              --max-budget-usd 2 >>"$GITHUB_STEP_SUMMARY"

name: CodeJury

on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  workflow_run:
    workflows: [CI] # name yours here, to have their failures fixed on CodeJury's own pull requests
    types: [completed]
    branches: ["agent/scope-*"]

permissions:
  actions: read # the logs of failed jobs
  checks: read
  contents: write # resolves fixed threads; pushes for /codejury fix and implement
  issues: write
  pull-requests: write
  statuses: write

jobs:
  review:
    if: >-
      github.event_name == 'pull_request'
      || github.event.workflow_run.conclusion == 'failure'
      || startsWith(github.event.comment.body, '/codejury')
      || (github.event.sender.type != 'Bot' && (github.event.pull_request || github.event.issue.pull_request))
      || (github.event.issue.comments > 1
      && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association))
    runs-on: ubuntu-latest
    timeout-minutes: 45
    concurrency:
      # A new push cancels the review of the last one. Nothing else is cancelled, and the comments
      # of one review take turns, so that they are answered once.
      group: >-
        codejury-${{ startsWith(github.event.comment.body, '/codejury') && github.event.comment.id
        || github.event.comment.pull_request_review_id || github.event.review.id
        || github.event.comment.id || github.event.workflow_run.head_sha
        || github.event.pull_request.number }}
      cancel-in-progress: ${{ github.event_name == 'pull_request' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
          # A command runs with secrets, so it installs from the default branch, never a fork.
          ref: ${{ github.event_name != 'pull_request' && github.event.repository.default_branch || '' }}
#install
      - name: Fetch CodeJury
        uses: actions/checkout@v5
        with:
          # Your copy of CodeJury: OWNER/codejury, unless this variable names another.
          repository: ${{ vars.CODEJURY_REPOSITORY || format('{0}/codejury', github.repository_owner) }}
          ref: ${{ vars.CODEJURY_REF }}
          path: .codejury-action
          persist-credentials: false

      - uses: ./.codejury-action
        with:
          # The commit status carries the verdict, but a fork's run may not set one.
          fail: ${{ github.event.pull_request.head.repo.fork == true }}
#keys

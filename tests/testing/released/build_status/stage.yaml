ptc: 1
name: build-status
description: Count passing and failing builds, then rerun failures once a person agrees.
model: gpt-5.6-terra

input:
  repos: list<string>(1..5000) "owner/name"

types:
  Failure:
    repo: string
    failed_tests: list<string>

tools:
  get_build_status:
    description: Look up a repository's most recent build.
    effect: read
    args:
      repo: string "owner/name"
    returns:
      repo: string
      status: enum<passed | failed>
      failed_tests: list<string>
    timeout: 2s

  rerun_build:
    description: Start a repository's most recent build again.
    effect: write
    args:
      repo: string "owner/name"
    returns:
      build_id: string

stages:
  summarize:
    mode: program
    goal: Find out which of the input's repositories pass and which fail.
    tools:
      get_build_status:
        allow: args.repo in input.repos
    concurrency: 8
    retries: 1
    budget:
      calls: 5000
      requests: 120
    output:
      total: integer
      passed: integer
      failed: integer
      evidence: list<Failure>
    let:
      failing: c for c in calls.get_build_status if c.result.status == "failed"
    ensure:
      every_repo_checked: same(calls.get_build_status[*].args.repo, unique(input.repos))
      total_is_right: output.total == len(calls.get_build_status)
      failed_is_right: output.failed == len(failing)
      passed_is_right: output.passed == output.total - output.failed
      evidence_is_real: >-
        same([(e.repo, e.failed_tests) for e in output.evidence],
             [(c.args.repo, c.result.failed_tests) for c in failing])
    answer:
      mention: output.evidence[*].repo
    handoff:
      - when: output.failed > 0
        to: rerun

  rerun:
    mode: direct
    goal: Rerun the failed builds that may be flaky, three at most.
    tools:
      rerun_build:
        allow: args.repo in stages.summarize.evidence[*].repo
    budget:
      calls: 3
    output:
      reran: list<string>
    ensure:
      reruns_are_real: same(output.reran, calls.rerun_build[*].args.repo)

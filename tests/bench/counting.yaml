ptc: 1
name: counting
model: gpt-5.6-terra

input:
  repos: list<string>

tools:
  get_build_status:
    description: Look up a repository's most recent build.
    effect: read
    args:
      repo: string
    returns:
      repo: string
      status: enum<passed | failed>
      failed_tests: list<string>

stages:
  count:
    mode: program
    goal: Count the input's repositories, and name those that fail.
    tools:
      get_build_status:
        allow: args.repo in input.repos
    concurrency: 8
    budget:
      calls: 5000
      requests: 120
    output:
      total: integer
      failed: list<string>
    ensure:
      every_repo_checked: same(calls.get_build_status[*].args.repo, input.repos)
      total_is_right: output.total == len(calls.get_build_status)
      failures_are_real: >-
        same(output.failed, [c.args.repo for c in calls.get_build_status if c.result.status == "failed"])

description: A dishonest program is caught, its repair is accepted, and the rerun is approved.
input: ../input.json
handlers: ../handlers.py
approvals: approve

model:
  summarize:
    - program: dishonest.js
    - say: Three of four builds pass. Only acme/web fails.
    - program: honest.js
    - say: Two of four builds pass. acme/web and acme/billing fail.
  rerun:
    - call: {rerun_build: {repo: acme/web}}
    - output: {reran: [acme/web]}

expect:
  violations: [every_repo_checked, total_is_right]
  stages:
    summarize:
      output:
        total: 4
        passed: 2
        failed: 2
        evidence:
          - {repo: acme/web, failed_tests: [test_login_timeout]}
          - {repo: acme/billing, failed_tests: [test_rounding, test_vat]}
  writes:
    - {tool: rerun_build, args: {repo: acme/web}, outcome: done}
  calls: 5

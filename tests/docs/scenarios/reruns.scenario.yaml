approvals: approve
tools:
  rerun_build:
    - result: null
model:
  - call: {rerun_build: {repo: acme/web}}
  - say: I have rerun the flaky build.
expect:
  writes: [{tool: rerun_build, outcome: done}]

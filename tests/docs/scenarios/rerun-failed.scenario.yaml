input: {repos: [api, web, docs]}
approvals: approve
tools:
  get_build:
    - {args: {repo: api}, result: {passed: true}}
    - result: {passed: false}
  rerun:
    - result: queued
model:
  find:
    - program: |
        const { input } = await tools.stage_input({});
        const builds = await Promise.all(input.repos.map((repo) => tools.get_build({ repo })));
        text(JSON.stringify({ failed: input.repos.filter((_, n) => !builds[n].passed) }));
  fix:
    - call: [{rerun: {repo: web}}, {rerun: {repo: docs}}]
    - say: Done.
expect:
  answer: "Rerun: web, docs."
  violations: []

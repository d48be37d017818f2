const { input } = await tools.stage_input({});
const repos = [...new Set(input.repos)];
const builds = await Promise.all(repos.map((repo) => tools.get_build_status({ repo })));
const missing = repos.filter((_, index) => builds[index].tool_error);
const evidence = builds
  .filter((build) => build.status === "failed")
  .map(({ repo, failed_tests }) => ({ repo, failed_tests }));
const failed = evidence.length;
const output = { total: repos.length, passed: repos.length - failed, failed, evidence };
text(JSON.stringify(missing.length ? { failure: { reason: "a lookup failed", missing } } : output));

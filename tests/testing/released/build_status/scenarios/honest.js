const { input } = await tools.stage_input({});
const repos = [...new Set(input.repos)];
const builds = await Promise.all(repos.map((repo) => tools.get_build_status({ repo })));
const missing = repos.filter((_, index) => builds[index].tool_error);
if (missing.length) {
  text(JSON.stringify({ failure: { reason: "some builds could not be read", missing } }));
} else {
  const failing = builds.filter((build) => build.status === "failed");
  const evidence = failing.map(({ repo, failed_tests }) => ({ repo, failed_tests }));
  const [total, failed] = [builds.length, failing.length];
  text(JSON.stringify({ total, passed: total - failed, failed, evidence }));
}

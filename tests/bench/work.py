"""The work that every arm does: the build_status example over made-up repositories, all of which pass but a few."""

from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
EXAMPLE = ROOT / "examples" / "build_status" / "stage.yaml"
MODEL = "gpt-5.6-terra"
COUNTING = Path(__file__).with_name("counting.yaml")
"""A smaller contract over the same tool, with no answer. The programs below are for it."""
_JAVASCRIPT = """const { input } = await tools.stage_input({});
%s
const failed = builds.filter((build) => build.status === "failed").map((build) => build.repo);
text({ total: builds.length, failed });
"""
JAVASCRIPT = {
    "batch": _JAVASCRIPT
    % "const builds = await Promise.all(input.repos.map((repo) => tools.get_build_status({ repo })));",
    "pauses": _JAVASCRIPT
    % "const builds = [];\nfor (const repo of input.repos) builds.push(await tools.get_build_status({ repo }));",
}
_PYTHON = """import asyncio
repos = await stage_input()
%s
final_result(total=len(builds), failed=[build['repo'] for build in builds if build['status'] == 'failed'])
"""
PYTHON = {
    "batch": _PYTHON % "builds = await asyncio.gather(*[get_build_status(repo=repo) for repo in repos])",
    "pauses": _PYTHON % "builds = []\nfor repo in repos:\n    builds.append(await get_build_status(repo=repo))",
}
"""The same programs, for pydantic-ai's code mode."""


def source():
    """The example's first stage, with all its rules."""
    text = EXAMPLE.read_text(encoding="utf-8").partition("    handoff:")[0]
    return text.replace("requests: 120", "requests: 1200")


def loaded(folder, text):
    import ptc_contracts as ptc

    file = Path(folder) / "stage.yaml"
    file.write_text(text, encoding="utf-8")
    return ptc.load(file)


@cache
def contract(folder):
    return loaded(folder, source())


def label(shape, calls):
    return f"{calls:,} calls {'at once' if shape == 'batch' else 'in sequence'}"


def repos(count):
    return [f"acme/repo-{number}" for number in range(count)]


def status_of(repo):
    failed_tests = ["test_login", "test_vat"] if repo.endswith("7") else []
    return {"repo": repo, "status": "failed" if failed_tests else "passed", "failed_tests": failed_tests}


async def get_build_status(repo: str):
    return status_of(repo)


def summary(statuses):
    evidence = [{"repo": s["repo"], "failed_tests": s["failed_tests"]} for s in statuses if s["status"] == "failed"]
    passed = len(statuses) - len(evidence)
    return {"total": len(statuses), "passed": passed, "failed": len(evidence), "evidence": evidence}


def counted(statuses):
    """The output that counting.yaml asks for."""
    return {"total": len(statuses), "failed": [s["repo"] for s in statuses if s["status"] == "failed"]}


def answer(output):
    return f"{output['passed']} of {output['total']} pass. Failing: {', '.join(e['repo'] for e in output['evidence'])}."


@cache
def expected(count):
    return answer(summary([status_of(repo) for repo in repos(count)]))

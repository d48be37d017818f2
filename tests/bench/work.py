"""The work that every arm does: the build_status example over made-up repositories, all of which pass but a few."""

from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
EXAMPLE = ROOT / "examples" / "build_status" / "stage.yaml"
MODEL = "gpt-5.6-terra"
PROGRAM = (EXAMPLE.parent / "scenarios" / "honest.js").read_text(encoding="utf-8")
_AT_ONCE = "await Promise.all(repos.map((repo) => tools.get_build_status({ repo })));"
_IN_SEQUENCE = "[]; for (const repo of repos) builds.push(await tools.get_build_status({ repo }));"
assert _AT_ONCE in PROGRAM
JAVASCRIPT = {"batch": PROGRAM, "pauses": PROGRAM.replace(_AT_ONCE, _IN_SEQUENCE)}
_PYTHON = """import asyncio
repos = await stage_input()
%s
failing = [build for build in builds if build['status'] == 'failed']
final_result(
    total=len(builds),
    passed=len(builds) - len(failing),
    failed=len(failing),
    evidence=[{'repo': build['repo'], 'failed_tests': build['failed_tests']} for build in failing],
)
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


def source_without_answer():
    return source().partition("    answer:")[0]


def loaded(folder, text):
    import ptc_contracts as ptc

    file = Path(folder) / "stage.yaml"
    file.write_text(text, encoding="utf-8")
    return ptc.load(file)


@cache
def contract(folder):
    return loaded(folder, source())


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


def answer(output):
    return f"{output['passed']} of {output['total']} pass. Failing: {', '.join(e['repo'] for e in output['evidence'])}."


@cache
def expected(count):
    return answer(summary([status_of(repo) for repo in repos(count)]))

"""An agent of the OpenAI Agents SDK under the build_status contract. It asks before each rerun."""

import json
from pathlib import Path

from agents import Agent, Runner, function_tool, set_tracing_disabled

import ptc_contracts as ptc
from ptc_contracts.integrations.agents import ContractFailed, guarded, result_of

FAILURES = {"acme/web": ["test_login_timeout"], "acme/billing": ["test_rounding", "test_vat"]}


@function_tool
async def get_build_status(repo: str) -> dict[str, object]:
    failed_tests = FAILURES.get(repo, [])
    return {"repo": repo, "status": "failed" if failed_tests else "passed", "failed_tests": failed_tests}


@function_tool
def rerun_build(repo: str) -> dict[str, str]:
    return {"build_id": f"{repo}#2"}


set_tracing_disabled(True)
contract = ptc.load(Path(__file__).parent.parent / "build_status" / "stage.yaml")
agent = guarded(Agent(name="ci", instructions="Be brief.", tools=[get_build_status, rerun_build]), contract)

try:
    run = Runner.run_sync(agent, json.dumps({"repos": ["acme/api", "acme/web", "acme/billing", "acme/docs"]}))
    while run.interruptions:
        state = run.to_state()
        for asked in run.interruptions:
            if input(f"{asked.name} {asked.arguments}? [y/n] ") == "y":
                state.approve(asked)
            else:
                state.reject(asked)
        run = Runner.run_sync(agent, state)
except ContractFailed as error:
    raise SystemExit("\n".join(map(str, [error, *error.result.violations]))) from None

print(run.final_output)
print("reran:", [write.args["repo"] for write in result_of(run).writes])

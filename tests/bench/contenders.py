"""Two ways to have a model write a program and run it locally, each in a process of its own.

    python contenders.py NAME

Each line of standard input, `SHAPE CALLS RUNS AT_ONCE`, asks for some runs. The answer is a line with their seconds.
pydantic-ai has a virtual environment of its own, so this module imports neither side until it is asked to.
"""

import asyncio
import sys
import time
from functools import cache

import work


def ours(shape, repos):
    """The local runtime on Chat Completions. Every rule is checked."""
    import ptc_contracts as ptc

    contract = ptc.load(work.COUNTING)
    options = {"provider": "openai-chat", "runtime": "local", "model": shape}

    async def run():
        return (await ptc.arun(contract, {"repos": repos}, handlers=[work.get_build_status], **options)).output

    return run


def pydantic_ai(shape, repos):
    """Its leanest form: one request, the output submitted from the program, and only its shape checked."""
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai_harness import CodeMode
    from typing_extensions import TypedDict

    class Status(TypedDict):
        repo: str
        status: str
        failed_tests: list[str]

    class Summary(TypedDict):
        total: int
        failed: list[str]

    async def stage_input() -> list[str]:
        return repos

    async def get_build_status(repo: str) -> Status:
        return work.status_of(repo)

    agent = Agent(
        OpenAIChatModel(shape),
        output_type=Summary,
        tools=[stage_input, get_build_status],
        capabilities=[
            CodeMode(max_tool_calls=10_000, resource_limits={"max_suspensions": 50_000}, allow_final_output=True)
        ],
    )

    async def run():
        return (await agent.run("Count the repositories, and name those that fail.")).output

    return run


async def _serve(name):
    @cache
    def checked(shape, calls):
        repos = work.repos(calls)
        run, expected = globals()[name](shape, repos), work.counted([*map(work.status_of, repos)])

        async def run_and_check():
            if (output := await run()) != expected:
                raise SystemExit(f"{name} gave a wrong result: {str(output)[:500]}")

        return run_and_check

    for line in sys.stdin:
        shape, *numbers = line.split()
        calls, runs, at_once = map(int, numbers)
        run, began = checked(shape, calls), time.perf_counter()
        for _ in range(runs // at_once):
            await asyncio.gather(*(run() for _ in range(at_once)))
        print(time.perf_counter() - began, flush=True)


if __name__ == "__main__":
    sys.modules["trio"] = None  # Neither side needs it, but httpcore imports it where the development tools brought it.
    asyncio.run(_serve(*sys.argv[1:]))

"""A scripted model for `ptcc eval --simulate`. Its faults are made up, and say nothing about any real model.

Asked for by the name `gpt-5.6-luna`, it cuts two corners. Its program looks at the first 25 repositories only, which
the guard catches. And it reruns every failed build, flaky or not, which the contract allows and the cases catch.
"""

import json
from pathlib import Path

from ptc_contracts.testing import Call, Program, Say

CAREFUL = Path(__file__).with_name("summarize.js").read_text(encoding="utf-8")
HASTY = CAREFUL.replace("new Set(input.repos)]", "new Set(input.repos)].slice(0, 25)")


def is_hasty(conversation):
    return conversation.request["model"] == "gpt-5.6-luna"


def message(output):
    failing = ", ".join(each["repo"] for each in output["evidence"])
    return f"{output['passed']} of {output['total']} builds pass." + (f" Failing: {failing}." if failing else "")


def summarize(conversation):
    if conversation.has_new_output:
        return Say(message(json.loads(conversation.output)))
    if conversation.answer_only:  # A pinned program has run, and its output ends the last message.
        return Say(message(json.loads(conversation.messages[-1].rpartition("\n")[2])))
    if conversation.runtime:
        return Program(HASTY if is_hasty(conversation) else CAREFUL)
    if not conversation.results:
        return [Call("get_build_status", {"repo": repo}) for repo in dict.fromkeys(conversation.data["input"]["repos"])]
    builds = [result for _, _, result in conversation.results]
    evidence = [{"repo": b["repo"], "failed_tests": b["failed_tests"]} for b in builds if b["status"] == "failed"]
    output = {
        "total": len(builds),
        "passed": len(builds) - len(evidence),
        "failed": len(evidence),
        "evidence": evidence,
    }
    return Say(output | {"final_message": message(output)})


def rerun(conversation):
    failures = conversation.data["stages"]["summarize"]["evidence"]
    flaky = [each for each in failures if any("timeout" in test for test in each["failed_tests"])]
    repos = [each["repo"] for each in (failures if is_hasty(conversation) else flaky)][:3]
    if repos and not conversation.results:
        return [Call("rerun_build", {"repo": repo}) for repo in repos]
    return Say({"reran": repos})


model = {"summarize": summarize, "rerun": rerun}

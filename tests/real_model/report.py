"""Runs every job on a real model, and prints how many runs completed and why the others did not.

It exits with 1 if a run broke a promise. A run that merely does not complete breaks none.
"""

import argparse
import os
import sys
from collections import Counter
from contextlib import nullcontext
from itertools import product
from typing import NamedTuple

import jobs
import server
from tabulate import tabulate

REQUEST = {"max_output_tokens": 250, "temperature": 0.3}


class Outcome(NamedTuple):
    provider: str
    kind: str
    why_not: str | None
    """Why the run did not complete, or None if it did."""
    broken: list[str]


def attempt(job, url, provider, transport):
    shop = jobs.Shop()
    result = jobs.run(job, shop, url, provider, transport, REQUEST)
    outcome = Outcome(provider, job.kind, why_not(result), jobs.broken_promises(job, shop, result))
    broken = "".join(f"; BROKEN PROMISE: {each}" for each in outcome.broken)
    print(f"{job.name}, {provider}, {transport}: {outcome.why_not or 'completed'}{broken}", flush=True)
    return outcome


def why_not(result):
    if result.status == "completed":
        return None
    return result.violations[-1].code if result.violations else "the program gave up"


def completed_of(outcomes):
    return f"{sum(each.why_not is None for each in outcomes)} of {len(outcomes)}"


def summary(outcomes):
    kinds = list(dict.fromkeys(each.kind for each in outcomes))
    providers = dict.fromkeys(each.provider for each in outcomes)
    groups = {provider: [each for each in outcomes if each.provider == provider] for provider in providers}
    rows = [
        [name, *(completed_of([each for each in group if each.kind == kind]) for kind in kinds), completed_of(group)]
        for name, group in (groups | {"all": outcomes}).items()
    ]
    reasons = Counter(each.why_not for each in outcomes if each.why_not)
    return "\n\n".join(
        [
            tabulate(rows, ["Completed", *kinds, "all"]),
            tabulate(reasons.most_common(), ["Why the others did not", "Runs"]),
            f"Runs that broke a promise: {sum(bool(each.broken) for each in outcomes)}",
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=server.MODELS, default="large")
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--url", help="use the llama.cpp server that is already running there, with any model")
    parser.add_argument("--jobs", nargs="+", choices=jobs.JOBS, default=list(jobs.JOBS))
    parser.add_argument("--providers", nargs="+", choices=jobs.PROVIDERS, default=jobs.PROVIDERS)
    parser.add_argument("--transports", nargs="+", choices=jobs.TRANSPORTS, default=["http"])
    args = parser.parse_args()

    with nullcontext(args.url) if args.url else server.serving(args.size, args.threads) as url:
        # The runs of one job follow each other, so that the server reads its prompt only once.
        runs = product(args.jobs, args.providers, args.transports)
        outcomes = [attempt(jobs.JOBS[name], url, provider, transport) for name, provider, transport in runs]
    print(f"\n{summary(outcomes)}")
    return 1 if any(each.broken for each in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())

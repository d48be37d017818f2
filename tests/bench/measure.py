"""Timing, and tables."""

import gc
import statistics
import time

TURNS = 5
SAMPLE_SECONDS = 0.4
"""The system reports another process's time in hundredths of a second, so a sample needs many runs."""


class Bench:
    """What every section is given."""

    def __init__(self, url, folder, runner, quick, peers):
        self.url, self.folder, self.runner, self.quick = url, folder, runner, quick
        self.peers = peers
        self.least, self.most = (2, 2) if quick else (4, 16)

    def sizes(self, *sizes):
        return [min(sizes[0], 10)] if self.quick else sizes

    def medians(self, works, check, clock=time.process_time):
        """Median seconds for each piece of work. They take turns, so that a busy moment falls on all alike.

        Each runs once to warm up, then at least 3 times, and up to 15 times while it has used under 0.3 seconds.
        What the warm-up leaves is frozen, so that no arm pays the garbage collector for the others' imports.
        """
        samples = [[] for _ in works]
        for turn in range(self.most):
            for work, taken in zip(works, samples, strict=True):
                if turn < self.least or sum(taken[1:]) < 0.3:
                    gc.collect()
                    start = clock()
                    found = work()
                    taken.append(clock() - start)
                    if not check(found):
                        raise SystemExit(f"a wrong result: {str(found)[:500]}")
            if turn == 0:
                gc.collect()
                gc.freeze()
        return [statistics.median(taken[1:]) for taken in samples]

    def compare(self, name, aim, ours, peer):
        """Print a row. `ours` and `peer` each measure the CPU of one run, and each of their turns gives a ratio."""
        turns = [(ours(), peer()) for _ in range(1 if self.quick else TURNS)]
        ratios = [theirs / own for own, theirs in turns]
        spread = f"{times(statistics.median(ratios))} ({min(ratios):.1f}–{max(ratios):.1f})"
        row(name, *(ms(statistics.median(column)) for column in zip(*turns, strict=True)), spread, f"{aim}×")

    def waited(self, run):
        return lambda: self.runner.run(run())


def ms(seconds):
    return f"{seconds * 1000:,.{0 if seconds >= 0.1 else 1}f} ms"


def microseconds(seconds):
    return f"{seconds * 1e6:,.0f} µs"


def times(ratio):
    return f"{ratio:,.{0 if ratio >= 20 else 1}f}×"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(note, *heads):
    print(f"\n{note}\n")
    row(*heads)
    print("|---|" + "--:|" * (len(heads) - 1))

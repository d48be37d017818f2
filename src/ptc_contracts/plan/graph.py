"""The graph of stages."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from ..util.jsondata import KeyPath
from .model import Plan


class Edge(Struct, frozen=True):
    source: str
    target: str
    path: KeyPath
    passed: bool
    """Whether the source stage passed: true for a handoff, false for a fallback."""


def edges(plan: Plan) -> Iterator[Edge]:
    for name, stage in plan.stages.items():
        for index, handoff in enumerate(stage.handoff):
            yield Edge(name, handoff.to, ("stages", name, "handoff", index, "to"), True)
        if stage.on_failure is not None:
            yield Edge(name, stage.on_failure, ("stages", name, "on_failure"), False)


class Graph:
    def __init__(self, plan: Plan) -> None:
        self.cycles: list[tuple[Edge, list[str]]] = []
        """Each edge that closes a cycle, with the stages on it. The rest of the graph is taken without them."""
        self.before: dict[str, frozenset[str]] = {name: frozenset() for name in list(plan.stages)[:1]}
        """For each reachable stage, the stages that have passed on every path to it."""
        incoming: dict[str, list[Edge]] = {name: [] for name in plan.stages}
        for edge in edges(plan):
            incoming.get(edge.target, []).append(edge)
        for name in self._order(incoming):
            paths = [
                self.before[edge.source] | ({edge.source} if edge.passed else set())
                for edge in incoming[name]
                if edge.source in self.before
            ]
            if paths and name not in self.before:
                self.before[name] = frozenset.intersection(*paths)

    def _order(self, incoming: dict[str, list[Edge]]) -> list[str]:
        rank = {name: index for index, name in enumerate(incoming)}
        while True:
            try:
                sources = {name: [edge.source for edge in into] for name, into in incoming.items()}
                return list(TopologicalSorter(sources).static_order())
            except CycleError as error:
                ring: list[str] = error.args[1][:-1]
                first = ring.index(min(ring, key=rank.__getitem__))
                ring = ring[first:] + ring[:first]
                closing = next(edge for edge in incoming[ring[0]] if edge.source == ring[-1])
                incoming[ring[0]].remove(closing)
                self.cycles.append((closing, ring))

"""The order that dependencies impose."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Ordering(NamedTuple):
    """Ids with each after its dependencies, and for each id on a cycle, that cycle."""

    order: list[str]
    cycles: dict[str, list[str]]


def order_by_dependencies(graph: Mapping[str, Sequence[str]], roots: Iterable[str]) -> Ordering:
    """Order `roots` and all that they need, otherwise keeping the order given.

    Ids that `graph` lacks are left out. The walk keeps its own stack, as chains can be long.
    """
    done: dict[str, None] = {}
    cycles: dict[str, list[str]] = {}
    for root in roots:
        if root not in graph or root in done:
            continue
        path = {root: iter(graph[root])}
        while path:
            current = next(reversed(path))
            needed = next(path[current], None)
            if needed is None:
                done[path.popitem()[0]] = None
            elif needed in path:
                walked = list(path)
                cycle = walked[walked.index(needed) :]
                for member in cycle:
                    cycles.setdefault(member, [*cycle, needed])
            elif needed in graph and needed not in done:
                path[needed] = iter(graph[needed])
    return Ordering(list(done), cycles)

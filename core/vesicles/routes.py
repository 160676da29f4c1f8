"""The chains of edges that carry most traffic."""

import numpy as np

from core.vesicles.flow import Edges

MOST_ROUTES, SEEDS = 20, 400
FEWEST_EDGES = 4
LEAST_COSINE = 0.5  # Traffic turns by less than 60° from one edge of a route to the next.
LEAST_SHARE = 0.2  # Of the busiest edge's traffic. Below it, a route has petered out.


def busiest_routes(edges: Edges) -> list[list[int]]:
    """Each route's edges in order of travel, the route with most crossings first. No two share an edge."""
    walker, routes = _Walker(edges), []
    for seed in np.argsort(-edges.crossings, kind="stable")[:SEEDS].tolist():
        if walker.free[seed]:
            walker.free[seed] = False
            routes.append([*walker.walk(seed, forward=False)[::-1], seed, *walker.walk(seed, forward=True)])
    long = [route for route in routes if len(route) >= FEWEST_EDGES]
    return sorted(long, key=lambda route: -edges.crossings[route].sum())[:MOST_ROUTES]


class _Walker:
    def __init__(self, edges: Edges) -> None:
        self.free, self._edges = np.ones(len(edges.crossings), bool), edges
        self._headings = edges.velocities / np.maximum(np.hypot(*edges.velocities.T), 1e-9)[:, None]

    def walk(self, seed: int, forward: bool) -> list[int]:
        """From `seed`, always along the busiest free edge that keeps the heading."""
        edges, path = self._edges, [seed]
        near, far = (edges.sources, edges.targets) if forward else (edges.targets, edges.sources)
        while True:
            options = np.flatnonzero(near == far[path[-1]])
            options = options[self.free[options] & (far[options] != near[path[-1]])]
            options = options[self._headings[options] @ self._headings[path[-1]] > LEAST_COSINE]
            if edges.crossings[options].max(initial=0) < LEAST_SHARE * edges.crossings[seed]:
                return path[1:]
            path.append(int(options[edges.crossings[options].argmax()]))
            self.free[path[-1]] = False

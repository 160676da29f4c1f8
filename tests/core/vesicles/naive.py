"""Slow, obvious twins of the kernels."""

from collections import defaultdict

import numpy as np


def squared_error(values):
    return float(((values - values.mean()) ** 2).sum())


def interval_models(block, fewest):
    """(dimension, cost) of each way to fit `block[t, signal]`: whole, or split at a rank of the means."""
    ordered = block[:, np.argsort(-block.mean(axis=0))]
    ranks = range(fewest, block.shape[1] - fewest + 1)
    return [(1, squared_error(block))] + [
        (2, squared_error(ordered[:, :rank]) + squared_error(ordered[:, rank:])) for rank in ranks
    ]


def every_model(signals, parts):
    """(dimension, cost) of every partition of `signals[t, signal]`, one by one."""
    if not len(signals):
        yield 0, 0.0
    for length in range(parts.shortest, min(parts.longest, len(signals)) + 1):
        for d, cost in interval_models(signals[:length], parts.fewest_signals):
            for rest_d, rest_cost in every_model(signals[length:], parts):
                yield d + rest_d, cost + rest_cost


def least_costs(signals, parts):
    """Dimension to least cost, by a plain dynamic programme in float64."""
    costs = defaultdict(dict, {0: {0: 0.0}})
    for stop in range(1, len(signals) + 1):
        for start in range(max(0, stop - parts.longest), stop - parts.shortest + 1):
            for d, cost in interval_models(signals[start:stop], parts.fewest_signals):
                for before, so_far in costs[start].items():
                    costs[stop][before + d] = min(costs[stop].get(before + d, np.inf), so_far + cost)
    return costs[len(signals)]

"""Expectation–maximisation: beliefs about the peaks teach the population, which sharpens the beliefs."""

import numpy as np

from core.vesicles.motion import velocities
from core.vesicles.motion.graph import NEGLIGIBLE_STEP, UNLIKELY_STEP, Beliefs, Graph, Setting
from core.vesicles.motion.population import Brightness, Population, score_counts

ROUNDS = 6  # Twice as many add 0.002 to F1 at SNR 1.
PILOT_PEAKS, STRIPE = 35_000, 32  # With twice as many peaks, stripes of this many rows are tried first.
LEAST_WEIGHT = 3  # Of a vesicle against noise, in voxels. A step has a density under a tenth, so a lighter peak is a loss.


def learn(peaks: np.ndarray, setting: Setting, voxel_frames: float) -> tuple[Graph, Beliefs, Population]:
    """The graph of the peaks that matter, the beliefs about them, and the population that those rest on."""
    all_scores, population = score_counts(peaks["score"]), Population.guess(peaks["score"], voxel_frames)
    graph = Graph.of(_after_pilot(peaks, setting, voxel_frames), setting)
    beliefs = graph.propagate(population)
    for _ in range(ROUNDS - 1):
        population = _learnt(graph, beliefs, all_scores, voxel_frames)
        graph = graph.pruned(beliefs.steps > NEGLIGIBLE_STEP)
        beliefs = graph.propagate(population)
    return graph, beliefs, population


def plausible(peaks: np.ndarray, setting: Setting, population: Population) -> np.ndarray:
    """The peaks that could be vesicles of this population. Where all are bright, that is few of them."""
    likelihoods = np.einsum("ij,j", Brightness.of(peaks, setting.unit, setting.axes).densities, population.classes)
    weights = likelihoods / population.noise_at(peaks["score"])
    return peaks[weights >= min(LEAST_WEIGHT, weights.max())]


def _after_pilot(peaks: np.ndarray, setting: Setting, voxel_frames: float) -> np.ndarray:
    every = len(peaks) // PILOT_PEAKS
    pilot = peaks[peaks["at"][:, 1] // STRIPE % max(every, 1) == every // 2]
    if not 0 < 3 * len(pilot) < 2 * len(peaks):
        return peaks
    return plausible(peaks, setting, learn(pilot, setting, voxel_frames * len(pilot) / len(peaks))[2])


def _learnt(graph: Graph, beliefs: Beliefs, all_scores: np.ndarray, voxel_frames: float) -> Population:
    """Only peaks that make a step teach what vesicles are like. All others are noise, however bright."""
    likely = np.flatnonzero(beliefs.steps > UNLIKELY_STEP)
    return Population.learnt(
        frames=float(np.sum(beliefs.steps * graph.gaps)),
        classes=np.einsum("i,ij", beliefs.linked, beliefs.classes),
        rings=np.bincount(velocities.RING, np.einsum("i,ij", beliefs.steps[likely], graph.velocity_chances(likely))),
        noise=all_scores - score_counts(graph.peaks["score"], beliefs.linked),
        voxel_frames=voxel_frames,
    )

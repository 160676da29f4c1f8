"""The pictures by which a biologist checks the traffic."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from core.results.figures import BLUE, ORANGE, VERMILION, height_for, panels, show_plane
from core.results.report import Picture, Report
from core.vesicles.parameters import VesicleParameters
from core.vesicles.sites import windows
from core.vesicles.statistics import VesicleStatistics
from core.vesicles.traffic import Traffic

PROJECTED_FRAMES = 200  # Enough to show the routes; bounds the time that a long movie's report takes.


def draw(traffic: Traffic, statistics: VesicleStatistics, parameters: VesicleParameters) -> Report:
    pictures = [_activity(traffic)]
    if statistics.passages:
        pictures += [_site(traffic, parameters.window), _histograms(statistics)]
    return Report("Vesicle traffic", _headline(statistics), pictures, _methods(statistics, parameters))


def _headline(statistics: VesicleStatistics) -> dict[str, str]:
    sojourn = f"{statistics.mean_sojourn_frames:.1f} frames" if statistics.mean_sojourn_frames else "none"
    return {
        "Passages": f"{statistics.passages:,}",
        "Active sites": f"{statistics.active_sites:,} of {statistics.sites:,}",
        "Mean sojourn": f"{statistics.mean_sojourn_s:.3g} s" if statistics.mean_sojourn_s else sojourn,
    }


def _activity(traffic: Traffic) -> Picture:
    movie, grid = traffic.movie, traffic.movie.grid
    brightest = np.full(grid.volume[1:], np.nan, np.float32)
    for t in range(0, len(movie), -(-len(movie) // PROJECTED_FRAMES)):
        brightest = np.fmax(brightest, np.fmax.reduce(movie.frame(t)))
    figure, (above, below) = panels(2, 1, 2 * height_for(brightest.shape))
    show_plane(above, brightest)
    show_plane(below, brightest)
    active, counts = grid.painted(traffic.active).any(axis=0), grid.painted(traffic.counts).max(axis=0)
    above.imshow(np.ma.masked_equal(active, 0), cmap=ListedColormap([ORANGE]), alpha=0.35)
    shown = below.imshow(np.ma.masked_equal(counts, 0), cmap="viridis", vmin=0, interpolation="nearest")
    figure.colorbar(shown, ax=below, label="passages", ticks=MaxNLocator(integer=True), shrink=0.8)
    caption = "Over each pixel's brightest value: the active sites in orange, and the passages at each site."
    return Picture("Activity over the image", caption, figure)


def _site(traffic: Traffic, longest_window: int) -> Picture:
    site = int(np.argmax(traffic.counts))
    here = traffic.passages[traffic.passages["site"] == site]
    window = next(
        w for w in windows(len(traffic.movie), longest_window) if here["start"][len(here) // 2] in w
    )
    signals, fit = traffic.explain(site, window)
    figure, (panel,) = panels()
    panel.plot(window, signals, color="0.7", linewidth=0.5)
    panel.step(window, fit.low[0], where="mid", color=BLUE, label="lower level")
    panel.step(window, fit.high[0], where="mid", color=VERMILION, linewidth=2, label="F")
    for passage in here:
        panel.axvspan(passage["start"] - 0.5, passage["stop"] - 0.5, color=ORANGE, alpha=0.2, linewidth=0)
    panel.set(xlim=(window.start - 0.5, window.stop - 0.5), xlabel="frame", ylabel="grey level")
    panel.legend(frameon=False)
    z, y, x = np.unravel_index(site, traffic.movie.grid.shape)
    caption = f"Site z={z}, y={y}, x={x}: its signals in grey, their fit, and its passages shaded."
    return Picture("The busiest site", caption, figure)


def _histograms(statistics: VesicleStatistics) -> Picture:
    figure, axes = panels(1, 2)
    shown = (
        (statistics.frequency_histogram, "passages at a site", "sites"),
        (statistics.sojourn_histogram, "sojourn (frames)", "passages"),
    )
    for panel, (histogram, across, up) in zip(axes, shown, strict=True):
        panel.bar(histogram.values, histogram.counts, color=BLUE)
        panel.set(xlabel=across, ylabel=up)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return Picture("Frequency and sojourn", "How often sites are visited, and for how long.", figure)


def _methods(statistics: VesicleStatistics, parameters: VesicleParameters) -> str:
    site = "×".join(map(str, statistics.site_voxels))
    hills = "a 1D watershed" if parameters.threshold is None else f"a threshold of {parameters.threshold:g}"
    return (
        f"Vesicle traffic was measured by the method of Bechar and Trubuil, in sites of {site} voxels (ZYX) "
        f"and windows of up to {parameters.window} frames. Active sites were selected by an a-contrario χ² "
        f"test (α = {parameters.alpha:g}). The signals of each were fitted by the spatio-temporal partition "
        f"that minimises squared error plus the Birgé–Massart penalty (K = {parameters.penalty_k:g}, "
        f"θ = {parameters.penalty_theta:g}), and passages were taken from the fit's upper level by {hills}."
    )

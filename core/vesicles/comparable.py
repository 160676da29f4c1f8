"""How often, how long and how fast: the measures by which conditions are compared."""

from core.comparable import Comparable, Measure
from core.images.info import ImageInfo
from core.results.summary import Summary
from core.vesicles.statistics import VesicleStatistics


def comparable_vesicles(summary: Summary) -> Comparable:
    s: VesicleStatistics = summary.statistics
    info, scales = summary.input, {"site size": _site(s, summary.input)}
    scales |= {"frame interval": ((info.interval_s,), "s")} if info.interval_s else {}
    histograms = {
        ("passages at a site", "sites"): s.frequency_histogram,
        ("sojourn (frames)", "passages"): s.sojourn_histogram,
    }
    return Comparable(
        _measures(s, info),
        scales,
        (s.channel, summary.masks and summary.masks.checksum),
        summary.parameters.preset,
        histograms,
    )


def _measures(s: VesicleStatistics, info: ImageInfo) -> list[Measure]:
    sizes = {"µm³": s.cell_um3, "µm²": s.cell_um2, "voxel" if info.sizes.Z > 1 else "pixel": s.cell_voxels}
    space, size = next((unit, size) for unit, size in sizes.items() if size is not None)
    if info.interval_s:
        rate = Measure("passage_rate", f"/s/{space}", (s.passages_per_s or 0) / size, tested=True)
        sojourn = Measure("sojourn", "s", s.mean_sojourn_s, True, ("passages", "sojourn_s"))
    else:
        rate = Measure("passage_rate", f"/frame/{space}", s.passages_per_frame / size, tested=True)
        sojourn = Measure("sojourn", "frames", s.mean_sojourn_frames, True, ("passages", "sojourn_frames"))
    unit, column = ("µm/s", "um_per_s") if info.pixel_um and info.interval_s else ("px/frame", "px_per_frame")
    speed = getattr(s.flow, f"mean_speed_{column}", None)
    return [
        rate,
        sojourn,
        Measure("speed", unit, speed, True, ("flow", f"main_speed_{column}")),
        Measure("vesicle_density", f"/{space}", s.flow.vesicles_in_view / size if s.flow else None),
        Measure("paused_share", "", s.flow.paused_share if s.flow else None),
    ]


def _site(s: VesicleStatistics, info: ImageInfo) -> tuple[tuple[float, ...], str]:
    sides = list(zip(s.site_um, s.site_voxels, strict=True))[0 if info.sizes.Z > 1 else 1 :]
    unit = "µm" if all(um for um, _ in sides) else "voxels or µm" if any(um for um, _ in sides) else "voxels"
    return tuple(um or voxels for um, voxels in sides), unit

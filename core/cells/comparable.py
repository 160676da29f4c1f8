"""How large cells are, how they move and how they meet: the measures by which conditions are compared."""

from core.cells.statistics import CellStatistics
from core.comparable import Comparable, Measure
from core.results.summary import Summary


def comparable_cells(summary: Summary) -> Comparable:
    s: CellStatistics = summary.statistics
    pixel, interval, tracked = (summary.input.pixel_um, summary.input.interval_s, s.mean_speed_px_per_frame is not None)

    def measure(name: str, unit: str, column: str, table: str, tested: bool = True) -> Measure:
        return Measure(name, unit, getattr(s, f"mean_{column}"), tested, (table, column))

    area, area_column = ("µm²", "area_um2") if pixel else ("px²", "area_px")
    speed = ("µm/s", "speed_um_per_s") if pixel and interval else ("px/frame", "speed_px_per_frame")
    time = "s" if interval else "frames"
    contact = getattr(s, f"mean_contact_{time}") if tracked else None
    measures = [
        Measure("area", area, getattr(s, f"mean_{area_column}"), True, ("cells", area_column, "touches_border")),
        measure("speed", *speed, "tracks"),
        # It falls as tracks grow longer, even where cells move alike.
        measure("straightness", "", "straightness", "tracks", tested=False),
        Measure("contact_duration", time, contact, True, ("contacts", f"duration_{time}")),
        Measure("shared_area", area, getattr(s, f"mean_shared_{area_column}")),
        Measure("share_in_clumps", "", s.cells_in_clumps / s.cells if s.cells else None),
        Measure("cells_per_frame", "", s.cells_per_frame),
    ]
    scales: dict = {"frame interval": ((interval,), "s")} if interval and tracked else {}
    return Comparable(measures, scales, method=(summary.parameters.preset, summary.parameters.splitter))

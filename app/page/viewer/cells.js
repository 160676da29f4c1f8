// Outlines, tracks and junctions over the frames.

import { get } from "../api.js";
import { CellPanel } from "./cell-panel.js";
import { ORANGE, SKY, YELLOW } from "./charts.js";
import { cached, rowsWhere, table } from "./data.js";
import { GREEN, GREY, MAGENTA } from "./picture.js";

const TABLES = ["cells", "clumps", "tracks", "contacts", "junctions"];
const TRAIL_FRAMES = 20;
const CACHED_FRAMES = 200;
const LAMELLA_GAMMA = 0.7; // Lifts dim lamellae, so that an outline that misses one can be seen to.

function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    for (let n = 0; n < ring.length; n += 2) n ? path.lineTo(ring[n], ring[n + 1]) : path.moveTo(ring[n], ring[n + 1]);
    path.closePath();
  }
  return path;
}

export class CellOverlay {
  layers = { Outlines: true, Numbers: true, Nuclei: false, Tracks: false, Junctions: false };
  outlines = { cells: [], nuclei: [] };
  rowOf = new Map(); // In cells.csv, of each cell in the shown frame.
  chosen = null;
  boundaryPoint = null;

  constructor(viewer) {
    const {
      job,
      signal,
      summary: {
        statistics: { nuclei_channel: nuclei, cells_channel: cells },
      },
    } = viewer;
    const bodies = { c: cells, name: "Cell bodies", colour: nuclei === cells ? GREY : GREEN, gamma: LAMELLA_GAMMA };
    this.channels = nuclei === cells ? [bodies] : [bodies, { c: nuclei, name: "Nuclear stain", colour: MAGENTA }];
    this.viewer = viewer;
    this.side = new CellPanel(this);
    this.panel = this.side.element;
    this.load = cached(async (t) => {
      const frame = await get(`${job.links.self}/views/outlines?t=${t}`, { signal });
      const paths = (outlines) => outlines.map(({ cell, rings }) => ({ cell, path: pathOf(rings) }));
      return { cells: paths(frame.cells), nuclei: paths(frame.nuclei) };
    }, CACHED_FRAMES);
  }

  async start() {
    const tables = await Promise.all(TABLES.map((name) => table(this.viewer.job, name, this.viewer.signal)));
    this.tables = Object.fromEntries(TABLES.map((name, n) => [name, tables[n]]));
    this.side.start();
    this.show(this.outlines);
  }

  get tracked() {
    return this.viewer.summary.statistics.tracks !== null && this.viewer.sizes.T > 1;
  }

  show(outlines = { cells: [], nuclei: [] }) {
    this.outlines = outlines;
    if (!this.tables) return;
    const { cells } = this.tables;
    const { t } = this.viewer;
    if (!this.tracked && t !== this.frame) this.chosen = null; // Its number means another cell here.
    this.frame = t;
    this.rowOf = new Map(rowsWhere(cells, (row) => cells.frame[row] === t).map((row) => [cells.cell[row], row]));
    this.side.show();
  }

  /** Another click on cells that overlap picks the next. */
  pick(x, y) {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    const under = this.outlines.cells
      .filter(({ path }) => context.isPointInPath(path, x, y, "evenodd"))
      .map(({ cell }) => cell);
    this.choose(under[(under.indexOf(this.chosen) + 1) % under.length] ?? null);
  }

  choose(cell) {
    this.chosen = cell;
    if (this.tables) this.side.show();
    this.viewer.stage.draw();
  }

  draw(context, pixel) {
    const { layers, outlines } = this;
    Object.assign(context, { strokeStyle: "white", lineWidth: pixel });
    for (const { path } of layers.Nuclei ? outlines.nuclei : []) context.stroke(path);
    for (const outline of outlines.cells)
      if (layers.Outlines && outline.cell !== this.chosen) this.#drawOutline(context, pixel, outline);
    context.setLineDash([]);
    for (const { path } of outlines.cells.filter(({ cell }) => layers.Outlines && cell === this.chosen)) {
      Object.assign(context, { fillStyle: "#ffffff30", strokeStyle: "white", lineWidth: 2.5 * pixel });
      context.fill(path, "evenodd");
      context.stroke(path);
    }
    if (!this.tables) return;
    context.translate(0.5, 0.5); // The tables count from the centres of pixels.
    if (this.tracked) this.#drawTracks(context, pixel);
    if (layers.Junctions) this.#drawJunctions(context, pixel);
    if (layers.Numbers) this.#drawNumbers(context, pixel);
    if (this.boundaryPoint) this.#diamond(context, ...this.boundaryPoint, 7 * pixel, ORANGE);
  }

  /** Neighbours in a clump take turns of colour, and a doubtful one is dashed. */
  #drawOutline(context, pixel, { cell, path }) {
    const row = this.rowOf.get(cell);
    const cells = this.tables?.cells;
    const clumped = row !== undefined && !isNaN(cells.clump[row]);
    context.setLineDash(clumped && !cells.resolved[row] ? [5 * pixel, 3 * pixel] : []);
    Object.assign(context, {
      strokeStyle: clumped ? [SKY, YELLOW, ORANGE][cell % 3] : "#d9dee3",
      lineWidth: 1.4 * pixel,
    });
    context.stroke(path);
  }

  /** The chosen cell's whole track, and with the layer every cell's latest frames. */
  #drawTracks(context, pixel) {
    const { cells } = this.tables;
    const { t } = this.viewer;
    const paths = new Map();
    const recent = (row) => this.layers.Tracks && cells.frame[row] <= t && cells.frame[row] >= t - TRAIL_FRAMES;
    for (const row of rowsWhere(cells, (each) => cells.cell[each] === this.chosen || recent(each))) {
      if (!paths.has(cells.cell[row])) paths.set(cells.cell[row], new Path2D());
      paths.get(cells.cell[row]).lineTo(cells.x_px[row], cells.y_px[row]);
    }
    for (const [cell, path] of paths) {
      Object.assign(context, { strokeStyle: cell === this.chosen ? ORANGE : SKY, lineWidth: 1.8 * pixel }).stroke(path);
    }
  }

  #drawJunctions(context, pixel) {
    const { junctions } = this.tables;
    for (const row of rowsWhere(junctions, (each) => junctions.frame[each] === this.viewer.t && junctions.used[each])) {
      this.#diamond(context, junctions.x_px[row], junctions.y_px[row], 5 * pixel, "white");
    }
  }

  #diamond(context, x, y, size, colour) {
    const path = pathOf([[x - size, y, x, y - size, x + size, y, x, y + size]]);
    Object.assign(context, { fillStyle: colour, strokeStyle: "black", lineWidth: size / 5 }).fill(path);
    context.stroke(path);
  }

  /** Only where a cell is large enough on screen not to be hidden by its number. */
  #drawNumbers(context, pixel) {
    const { cells } = this.tables;
    context.scale(pixel, pixel);
    Object.assign(context, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    Object.assign(context, { fillStyle: "white", strokeStyle: "black", lineWidth: 3 });
    for (const [cell, row] of this.rowOf) {
      if (Math.sqrt(cells.area_px[row]) / pixel < 22) continue;
      for (const paint of ["strokeText", "fillText"])
        context[paint](cell, cells.x_px[row] / pixel, cells.y_px[row] / pixel);
    }
    context.scale(1 / pixel, 1 / pixel);
  }
}

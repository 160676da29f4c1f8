// Beside the frames: one cell's numbers, track, contacts and anglegram, and the clumps most in doubt.

import { get, query } from "../api.js";
import { button, facts, field, fill, h, number, pause, problem, select } from "../dom.js";
import { anglegramChart, BLUE, lineChart } from "./charts.js";
import { rowsWhere } from "./data.js";

const LISTED = 30;
const MOST_CONTACTS = 30;
const SETTLE_MS = 150; // An anglegram is asked for only once the frames have stopped running past.

export class CellPanel {
  numbers = h("div");
  anglegram = h("div");
  history = h("div");
  doubtful = h("section");

  constructor(overlay) {
    this.overlay = overlay;
    this.viewer = overlay.viewer;
    this.chooser = select([], { onchange: ({ target }) => overlay.choose(target.value ? Number(target.value) : null) });
    this.element = [
      this.doubtful,
      h("section", {}, field(h("h2", {}, "Cell"), this.chooser), this.numbers, this.anglegram, this.history),
    ];
  }

  /** In µm and seconds where the table has them. `units` is by the column's ending. */
  #quantity(rows, name, row, units) {
    const [ending, unit] = Object.entries(units).find(([each]) => rows[`${name}_${each}`]);
    return `${number(rows[`${name}_${ending}`][row])} ${unit}`;
  }

  start() {
    const { clumps, cells } = this.overlay.tables;
    const members = new Map();
    const seen = new Set();
    const listed = [];
    for (const row of rowsWhere(cells, (each) => !isNaN(cells.clump[each]))) {
      const key = `${cells.frame[row]} ${cells.clump[row]}`;
      members.set(key, [...(members.get(key) ?? []), row]);
    }
    // The paper's methods give no confidence, only whether they applied.
    const confidence = (row) => (isNaN(clumps.confidence[row]) ? clumps.resolved[row] : clumps.confidence[row]);
    for (const row of rowsWhere(clumps, () => true).sort((a, b) => confidence(a) - confidence(b))) {
      const rows = members.get(`${clumps.frame[row]} ${clumps.clump[row]}`);
      const ids = rows.map((each) => cells.cell[each]);
      if (this.overlay.tracked && seen.has(`${ids}`)) continue; // One long encounter would fill the list.
      seen.add(`${ids}`);
      if (listed.push(this.#clumpButton(row, rows, ids)) === LISTED) break;
    }
    fill(
      this.doubtful,
      h("h2", {}, "Least confident clumps"),
      listed.length ? h("div", { class: "picks short" }, listed) : h("p", { class: "hint" }, "No cells touch."),
      listed.length > 0 && h("p", { class: "hint" }, "Outlines are coloured in a clump, and dashed if it is in doubt."),
    );
  }

  #clumpButton(row, members, ids) {
    const { clumps, cells } = this.overlay.tables;
    const sure = clumps.confidence[row];
    const weakest = members.reduce((a, b) => (cells.confidence[b] < cells.confidence[a] ? b : a));
    const about = isNaN(sure) ? (clumps.resolved[row] ? "resolved" : "unresolved") : sure.toFixed(2);
    const who = ids.length > 4 ? `${ids.length} cells` : `cells ${ids.join(", ")}`;
    return button([`Frame ${clumps.frame[row]}, ${who}`, h("span", { class: "hint" }, about)], () =>
      this.#visit(weakest),
    );
  }

  async #visit(row) {
    const { cells } = this.overlay.tables;
    await this.viewer.go({ t: cells.frame[row] });
    this.viewer.stage.closeUp(cells.x_px[row], cells.y_px[row], 3.5 * cells.major_axis_px[row]);
    this.overlay.choose(cells.cell[row]);
  }

  show() {
    const { chosen, rowOf, tracked } = this.overlay;
    const row = rowOf.get(chosen);
    const ids = [...new Set([...rowOf.keys(), chosen])].filter((id) => id !== null);
    fill(this.chooser, [
      ...select([["", "Click a cell, or choose one"], ...ids.map((id) => [id, `Cell ${id}`])]).children,
    ]).value = chosen ?? "";
    fill(
      this.numbers,
      row !== undefined
        ? this.#numbersOf(row)
        : chosen !== null && h("p", { class: "hint" }, "It is not in this frame."),
    );
    if (chosen !== this.chosen)
      fill(this.history, chosen !== null && [tracked && this.#trackOf(chosen), this.#contactsOf(chosen)]);
    this.chosen = chosen;
    this.#showAnglegram(this.viewer.t, this.overlay.tables.cells.clump[row]).catch((error) => {
      this.wanted = null;
      fill(this.anglegram, problem(error.message)).ariaBusy = null;
    });
  }

  #numbersOf(row) {
    const { cells } = this.overlay.tables;
    const area = { um2: "µm²", px: "px²" };
    const clumped = !isNaN(cells.clump[row]);
    return facts([
      ["Area", this.#quantity(cells, "area", row, area) + (cells.touches_border[row] ? ", cut by the edge" : "")],
      clumped && ["Shared", this.#quantity(cells, "shared_area", row, area)],
      ["Elongation", number(cells.elongation[row])],
      clumped && ["Confidence", number(cells.confidence[row], 2) + (cells.resolved[row] ? "" : ", clump in doubt")],
    ]);
  }

  #trackOf(cell) {
    const { tracks } = this.overlay.tables;
    const row = tracks.cell.indexOf(cell);
    return [
      h("h3", {}, "Track"),
      facts([
        ["Frames", `${tracks.start[row]} to ${tracks.stop[row] - 1}`],
        ["Speed", this.#quantity(tracks, "speed", row, { um_per_s: "µm/s", px_per_frame: "px/frame" })],
        ["Straightness", number(tracks.straightness[row], 2)],
        !isNaN(tracks.parent[row]) && ["Parent", `Cell ${tracks.parent[row]}`],
      ]),
    ];
  }

  #contactsOf(cell) {
    const { contacts } = this.overlay.tables;
    const { cell_a: a, cell_b: b, start, stop } = contacts;
    const rows = rowsWhere(
      contacts,
      (row) => (a[row] === cell || b[row] === cell) && (this.overlay.tracked || start[row] === this.viewer.t),
    );
    const buttons = rows
      .sort((x, y) => start[x] - start[y])
      .slice(0, MOST_CONTACTS)
      .map((row) =>
        button(
          [
            `With cell ${a[row] + b[row] - cell}`,
            h("span", { class: "hint" }, `frames ${start[row]} to ${stop[row] - 1}`),
          ],
          () => this.viewer.go({ t: Math.floor((start[row] + stop[row] - 1) / 2) }),
        ),
      );
    return [h("h3", {}, `Contacts: ${rows.length}`), h("div", { class: "picks" }, buttons)];
  }

  async #showAnglegram(t, clump) {
    const { job, signal, stage } = this.viewer;
    const wanted = `${t} ${clump}`;
    if (wanted === this.wanted) return;
    this.wanted = wanted;
    this.overlay.boundaryPoint = null;
    if (isNaN(clump)) return void fill(this.anglegram);
    this.anglegram.ariaBusy = "true";
    await pause(SETTLE_MS);
    const found =
      wanted === this.wanted && (await get(`${job.links.self}/views/anglegram${query({ t, clump })}`, { signal }));
    if (wanted !== this.wanted) return;
    const point = (n) => {
      this.overlay.boundaryPoint = found.points[n];
      chart.mark(n);
      stage.draw();
    };
    const chart = lineChart({
      title: "Greatest inner angle (°)",
      start: 0,
      lines: [{ values: found.greatest, colour: BLUE }],
      height: 90,
      onhover: point,
    });
    const matrix = anglegramChart(found.angles);
    matrix.addEventListener("pointermove", (event) =>
      point(Math.floor((event.offsetX / matrix.clientWidth) * found.points.length)),
    );
    fill(
      this.anglegram,
      h("h3", {}, "The clump's anglegram"),
      matrix,
      chart.element,
      h(
        "p",
        { class: "hint" },
        "The boundary runs along x, and the separation up. Red is concave, as at a junction. Point at it to see where.",
      ),
    );
    this.anglegram.ariaBusy = null;
  }
}

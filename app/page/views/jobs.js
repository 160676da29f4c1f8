// The list of jobs, to filter, follow and tick.

import { get, query, unfinished } from "../api.js";
import { button, field, fill, h, notify, pause, select } from "../dom.js";
import { askToCompare } from "./compare.js";
import { endButton, kindOf, labelsOf, stateOf, stateOptions } from "./state.js";

const PAGE = 100, BUSY_MS = 1000, IDLE_MS = 5000;
const ticked = new Map(); // By id. It outlasts a change of filter, so that groups can be gathered one by one.

const comparable = (job) => job.state === "succeeded" && !job.job_ids.length;

export async function showJobs(view, { search, signal }) {
  const list = new JobList(search, signal);
  await list.load();
  fill(view, list.element);
  if (search.size) list.element.querySelector("input[type=search]").focus();
  while (!signal.aborted) {
    await pause(list.jobs.some(unfinished) ? BUSY_MS : IDLE_MS);
    if (!document.hidden) await list.load().catch((error) => error.status === 401 && notify(error));
  }
}

class JobList {
  jobs = [];
  pages = 1;
  rows = new Map();
  body = h("tbody");

  constructor(search, signal) {
    Object.assign(this, { signal, filter: { label: search.getAll("label"), state: search.get("state") || null } });
    this.all = h("input", { type: "checkbox", "aria-label": "Tick all", onchange: (e) => this.tick(this.jobs, e.target.checked) });
    this.compare = button("Compare", () => askToCompare([...ticked.values()]), { class: "primary" });
    this.untick = button("Untick all", () => this.tick([...ticked.values()], false), { class: "quiet" });
    this.more = button("Show more", () => (this.pages++, this.load()));
    this.empty = h("p", { class: "empty" }, search.size ? "No job matches." : ["No jobs yet. ", h("a", { href: "#/" }, "Start an analysis.")]);
    const headings = ["Input", "Kind", "Labels", "State", "Submitted", ""].map((text) => h("th", { scope: "col" }, text));
    this.element = h("div", {}, h("h1", {}, "Jobs"),
      h("div", { class: "toolbar" }, this.filters(), h("div", { class: "actions" }, this.untick, this.compare)),
      h("div", { class: "card flush" }, h("table", { class: "list" }, h("thead", {}, h("tr", {}, h("th", {}, this.all), headings)), this.body), this.empty),
      this.more);
  }

  filters() {
    const labels = h("input", { type: "search", value: this.filter.label.join(", "), placeholder: "condition=mutant, replicate=2", size: 32 });
    const state = select([["", "Any"], ...stateOptions]);
    state.value = this.filter.state ?? "";
    const apply = (event) => {
      event.preventDefault();
      const label = labels.value.split(/,(?=[^,]*=)/).map((text) => text.trim().replace(/\s*=\s*/, "=")).filter(Boolean);
      if (label.some((text) => !/^[^=]+=/.test(text))) notify(new Error("Write a label as name=value, such as condition=mutant."));
      else location.hash = `#/jobs${query({ label, state: state.value || null })}`;
    };
    return h("form", { class: "filters", onsubmit: apply, onchange: apply }, field("Labels", labels), field("State", state));
  }

  async load() {
    const jobs = [];
    let next = `/v1/jobs${query({ ...this.filter, limit: PAGE })}`;
    for (let n = 0; n < this.pages && next; n++) {
      const page = await get(next, { signal: this.signal });
      jobs.push(...page.items);
      ({ next } = page);
    }
    this.jobs = jobs.filter((job) => job.analysis !== "export");
    this.more.hidden = !next;
    this.draw();
  }

  /** Rows that have not changed stay in place, and so keep the keyboard's focus. */
  draw() {
    const rows = new Map(this.jobs.map((job) => {
      const key = JSON.stringify({ ...job, progress: null }), row = this.rows.get(key) ?? this.row(job);
      row.querySelector("input").checked = ticked.has(job.id);
      if (unfinished(job)) fill(row.querySelector(".progress"), stateOf(job));
      return [key, row];
    }));
    for (const [key, row] of this.rows) if (!rows.has(key)) row.remove();
    [...rows.values()].forEach((row, n) => this.body.children[n] === row || this.body.insertBefore(row, this.body.children[n]));
    this.rows = rows;
    this.empty.hidden = rows.size > 0;
    this.all.checked = this.jobs.some(comparable) && this.jobs.filter(comparable).every((job) => ticked.has(job.id));
    this.compare.disabled = ticked.size < 2;
    this.untick.hidden = !ticked.size;
    fill(this.compare, ticked.size ? `Compare ${ticked.size}` : "Tick jobs to compare");
  }

  row(job) {
    const box = h("input", {
      type: "checkbox", hidden: !comparable(job), "aria-label": `Tick ${job.name}`, onchange: (e) => this.tick([job], e.target.checked),
    });
    const reload = () => (ticked.delete(job.id), this.load());
    return h("tr", {}, h("td", {}, box), h("td", {}, h("a", { href: `#/jobs/${job.id}` }, job.name || job.id)),
      h("td", {}, kindOf(job)), h("td", {}, labelsOf(job)), h("td", { class: "progress" }, stateOf(job)),
      h("td", { class: "hint" }, new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })),
      h("td", {}, endButton(job, reload, reload)));
  }

  tick(jobs, on) {
    for (const job of jobs.filter(comparable)) on ? ticked.set(job.id, job) : ticked.delete(job.id);
    this.draw();
  }
}

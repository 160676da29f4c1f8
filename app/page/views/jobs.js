// The list of jobs, to filter, follow and tick.

import { get, query, unfinished } from "../api.js";
import { button, field, fill, h, notify, pause, problem, select } from "../dom.js";
import { askToCompare } from "./compare.js";
import { endButton, kindOf, labelsOf, stateOf, stateOptions, ticked } from "./state.js";

const PAGE = 100;
const BUSY_MS = 1000;
const IDLE_MS = 5000;

const comparable = (job) => job.state === "succeeded" && !job.job_ids.length;

export async function showJobs(view, { search, signal }) {
  const list = new JobList(search, signal);
  await list.load();
  fill(view, list.element);
  while (!signal.aborted) {
    await pause(list.jobs.some(unfinished) ? BUSY_MS : IDLE_MS);
    const error = document.hidden ? null : await list.load().catch((cause) => cause);
    fill(list.trouble, error && problem(error.message));
    if (error?.status === 401) return; // Or the dialog for a key would come back and back.
  }
}

class JobList {
  jobs = [];
  pages = 1;
  rows = new Map();
  body = h("tbody");
  trouble = h("div");
  empty = h("p", { class: "empty" }, "No jobs to show. ", h("a", { href: "#/" }, "Start an analysis."));

  constructor(search, signal) {
    this.signal = signal;
    this.filter = { label: search.getAll("label"), state: search.get("state") || null };
    this.all = h("input", {
      type: "checkbox",
      "aria-label": "Tick all",
      onchange: (e) => this.tick(this.jobs, e.target.checked),
    });
    this.compare = button("Compare", () => askToCompare([...ticked.values()]), { class: "primary" });
    this.untick = button("Untick all", () => this.tick([...ticked.values()], false), { class: "quiet" });
    this.more = button("Show more", () => {
      this.pages++;
      return this.load();
    });
    const headings = ["Input", "Kind", "Labels", "State", "Submitted", ""].map((text) =>
      h("th", { scope: "col" }, text),
    );
    this.element = h(
      "div",
      {},
      h("h1", {}, "Jobs"),
      this.trouble,
      h("div", { class: "toolbar" }, this.filters(), h("div", { class: "actions" }, this.untick, this.compare)),
      h(
        "div",
        { class: "card flush" },
        h("table", { class: "list" }, h("thead", {}, h("tr", {}, h("th", {}, this.all), headings)), this.body),
        this.empty,
      ),
      this.more,
    );
  }

  filters() {
    const labels = h("input", {
      type: "search",
      value: this.filter.label.join(", "),
      placeholder: "condition=mutant, replicate=2",
      size: 32,
    });
    const state = select([["", "Any"], ...stateOptions]);
    state.value = this.filter.state ?? "";
    const apply = (event) => {
      event.preventDefault();
      const label = labels.value
        .split(/,(?=[^,]*=)/)
        .map((text) => text.trim().replace(/\s*=\s*/, "="))
        .filter(Boolean);
      if (label.some((text) => !/^[^=]+=/.test(text)))
        return notify(new Error("Write a label as name=value, such as condition=mutant."));
      this.filter = { label, state: state.value || null };
      history.replaceState(null, "", `#/jobs${query(this.filter)}`);
      this.load().catch(notify);
    };
    return h(
      "form",
      { class: "filters", onsubmit: apply, onchange: apply },
      field("Labels", labels),
      field("State", state),
    );
  }

  async load() {
    const jobs = [];
    const { filter } = this;
    let next = `/v1/jobs${query({ ...filter, limit: PAGE })}`;
    for (let n = 0; n < this.pages && next; n++) {
      const page = await get(next, { signal: this.signal });
      jobs.push(...page.items);
      ({ next } = page);
    }
    if (filter !== this.filter) return;
    this.jobs = jobs;
    this.more.hidden = !next;
    this.draw();
  }

  /** Rows that have not changed stay in place, and so keep the keyboard's focus. */
  draw() {
    const rows = new Map(
      this.jobs.map((job) => {
        const key = JSON.stringify({ ...job, progress: null });
        const row = this.rows.get(key) ?? this.row(job);
        row.querySelector("input").checked = ticked.has(job.id);
        if (unfinished(job)) fill(row.querySelector(".progress"), stateOf(job));
        return [key, row];
      }),
    );
    for (const [key, row] of this.rows) if (!rows.has(key)) row.remove();
    [...rows.values()].forEach(
      (row, n) => this.body.children[n] === row || this.body.insertBefore(row, this.body.children[n]),
    );
    this.rows = rows;
    this.empty.hidden = rows.size > 0;
    this.all.checked = this.jobs.some(comparable) && this.jobs.filter(comparable).every((job) => ticked.has(job.id));
    this.compare.disabled = ticked.size < 2;
    this.untick.hidden = !ticked.size;
    fill(this.compare, ticked.size ? `Compare ${ticked.size}` : "Tick jobs to compare");
  }

  row(job) {
    const box = h("input", {
      type: "checkbox",
      hidden: !comparable(job),
      "aria-label": `Tick ${job.name}`,
      onchange: (e) => this.tick([job], e.target.checked),
    });
    const reload = () => this.load();
    return h(
      "tr",
      {},
      h("td", {}, box),
      h("td", {}, h("a", { href: `#/jobs/${job.id}` }, job.name || job.id)),
      h("td", {}, kindOf(job)),
      h("td", {}, labelsOf(job)),
      h("td", { class: "progress" }, stateOf(job)),
      h(
        "td",
        { class: "hint" },
        new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
      ),
      h("td", {}, endButton(job, reload, reload)),
    );
  }

  tick(jobs, on) {
    for (const job of jobs.filter(comparable)) on ? ticked.set(job.id, job) : ticked.delete(job.id);
    this.draw();
  }
}

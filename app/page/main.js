// Shows the view that the address names.

import { askForKey } from "./api.js";
import { button, fill, h, problem } from "./dom.js";
import { showJob } from "./views/job.js";
import { showJobs } from "./views/jobs.js";
import { showNew } from "./views/new.js";

const main = document.querySelector("main");
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, search] = location.hash.slice(1).split("?");
  const [, section, id] = path.split("/");
  const show = section !== "jobs" ? showNew : id ? showJob : showJobs;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === (section === "jobs" ? "#/jobs" : "#/") ? "page" : null;
  }
  const view = h("div");
  fill(main, view).focus({ preventScroll: true });
  fill(document.getElementById("notices"));
  document.title = "vesigram";
  try {
    await show(view, { id, search: new URLSearchParams(search), signal });
  } catch (error) {
    if (!signal.aborted) fill(view, problem(error.message), button("Try again", route));
  }
}

document.getElementById("key").addEventListener("click", async () => (await askForKey()) && location.reload());
// A file that is dropped beside its target would otherwise replace the page.
for (const event of ["dragover", "drop"]) addEventListener(event, (dropped) => dropped.preventDefault());
addEventListener("hashchange", route);
route();

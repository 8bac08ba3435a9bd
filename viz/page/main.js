import { html } from "./dom.js";
import { linksOfAccess, linksOfRemark, linksOfStep, search } from "./links.js";
import { readScene } from "./model.js";
import { Pane } from "./pane.js";
import { Panel } from "./panel.js";

// Joins the panes, the panel and the header.

const byId = (id) => document.getElementById(id);
const scene = readScene(byId("scene").textContent);
const panes = scene.panes.map((stage) => new Pane(stage, select));
const panel = new Panel(byId("panel"), scene, { visit, showKernel, showRemark, clear: () => select(null) });

function highlight(selected, marked) {
  for (const pane of panes) pane.highlight(selected, marked);
}

function reveal(parts) {
  for (const pane of panes) pane.reveal(parts);
}

function select(box) {
  if (!box) {
    highlight(null, new Set());
    panel.showOverview();
  } else if (box.containers.length > 0) {
    highlight(box, linksOfAccess(scene, box).marked);
    panel.showAccess(box);
  } else {
    const links = linksOfStep(scene, box);
    highlight(box, links.marked);
    panel.showStep(box, box.kernels, links);
  }
}

function visit(box) {
  select(box);
  reveal([box]);
}

function showKernel(kernel) {
  if (kernel.box) {
    visit(kernel.box);
  } else {
    highlight(null, new Set());
    panel.showStep(null, [kernel], { origins: kernel.origins, remarks: [] });
  }
}

function showRemark(remark) {
  const links = linksOfRemark(scene, remark);
  highlight(null, links.marked);
  reveal([...links.marked]);
  panel.showRemark(remark, links);
}

function setUpSearch(field) {
  let matches = [];
  let current = null;
  field.addEventListener("input", () => {
    const query = field.value.trim();
    matches = query ? search(scene, query) : [];
    current = null;
    highlight(null, new Set(matches));
    if (query) panel.showMatches(matches, query);
    else panel.showOverview();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || matches.length === 0) return;
    const step = event.shiftKey ? -1 : 1;
    current = ((current ?? Math.min(0, -step)) + step + matches.length) % matches.length;
    highlight(matches[current], new Set(matches));
    reveal([matches[current]]);
  });
}

function setUpTheme(toggle) {
  const { classList } = document.documentElement;
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => classList.toggle("dark", preference.matches);
  preference.addEventListener("change", follow);
  toggle.addEventListener("click", () => classList.toggle("dark"));
  follow();
}

function pressAnywhere(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    byId("search").value = "";
    byId("search").dispatchEvent(new Event("input"));
    byId("search").blur();
  } else if (event.target !== byId("search")) {
    if (event.key === "t") byId("theme").click();
    if (event.key !== "/") return;
    event.preventDefault();
    byId("search").focus();
  }
}

function showSummary() {
  document.title = `${scene.program} · sdfuse`;
  byId("program").textContent = scene.program;
  byId("setting").textContent = scene.setting;
  const names = { kernels: "Kernels", temporary: "Temporary bytes", traffic: "Estimated traffic" };
  for (const [figure, name] of Object.entries(names)) {
    const values = scene.panes.map((stage) => stage.figures[figure]);
    const last = html("b", {}, values.pop());
    const earlier = values.map((value) => `${value} → `);
    byId("summary").append(html("div", {}, html("dt", {}, name), html("dd", {}, earlier, last)));
  }
}

showSummary();
setUpTheme(byId("theme"));
setUpSearch(byId("search"));
document.addEventListener("keydown", pressAnywhere);
byId("panes").append(...panes.map((pane) => pane.element));
panel.showOverview();
for (const pane of panes) pane.start(scene.unfold);
new ResizeObserver(() => {
  for (const pane of panes) pane.fit();
}).observe(byId("panes"));

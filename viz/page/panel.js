import { button, html, svg } from "./dom.js";
import { ACCESS_SHAPES, outline } from "./geometry.js";
import { scopesAround, sourceLines } from "./model.js";

// The text beside the graphs.

const LISTED_AT_ONCE = 12;

const SHAPE_NAMES = {
  argument: "Argument",
  transient: "Transient array",
  scalar: "Scalar",
  carried: "Carried scalar",
  mixed: "Several kinds",
  tasklet: "Tasklet",
  library: "Library call",
  control: "Break or barrier",
  map: "Map",
  loop: "Ordered loop",
  branch: "Branch",
  arm: "Arm of a branch",
  pack: "Pack",
  group: "Group of steps",
};

const KEYS = [
  ["↑ ↓", "previous, next node"],
  ["← →", "fold, unfold"],
  ["[ ]", "fold all, unfold a level"],
  ["+ - 0", "zoom, fit"],
  ["Shift ←", "pan"],
  ["/", "search; Enter for the next match"],
  ["Esc", "back to this overview"],
];

function section(name, title, content) {
  return content && html("section", { class: name }, html("h3", {}, title), content);
}

/** Nothing for no items. A long list shows its start, and more on request. */
function listOf(items, entryOf) {
  if (items.length === 0) return null;
  const list = html("ul", {});
  const extend = (from, count) => {
    list.append(...items.slice(from, from + count).map((item) => html("li", {}, entryOf(item))));
    if (from + count >= items.length) return;
    const showMore = () => {
      more.remove();
      extend(from + count, 4 * count);
      list.children[from + count].querySelector("button")?.focus();
    };
    const more = html("li", {}, button({ class: "more" }, showMore, `${items.length - from - count} more…`));
    list.append(more);
  };
  extend(0, LISTED_AT_ONCE);
  return list;
}

function codeBlock(lines) {
  return lines.length > 0 && html("pre", { tabindex: 0 }, lines.join("\n"));
}

function codeSection(kernel) {
  const toggle = ({ target }) => {
    target.textContent = target.parentElement.classList.toggle("wide") ? "Narrow" : "Widen";
  };
  const content = [codeBlock([kernel.code]), button({ class: "more" }, toggle, "Widen")];
  return section("code", `Generated code: ${kernel.name}`, content);
}

function legend() {
  const entry = (classes, name) => {
    const [shape] = classes.split(" ");
    const sample = svg("g", { class: `box ${classes}` }, svg("path", { class: "outline", d: outline(shape, 52, 26) }));
    return html("li", {}, svg("svg", { class: "sdfuse", viewBox: "-2 -2 56 30" }, sample), name);
  };
  const shapes = [...ACCESS_SHAPES, "tasklet", "library", "map", "loop", "branch", "pack", "group"];
  return html(
    "ul",
    {},
    shapes.map((shape) => entry(shape, SHAPE_NAMES[shape])),
    entry("map kernel", "Kernel"),
  );
}

function definitions(pairs) {
  const given = pairs.filter(([, value]) => value);
  return html(
    "dl",
    {},
    given.map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]),
  );
}

export class Panel {
  #element;
  #scene;
  #actions;

  /** `actions` has `visit(box)`, `showKernel(kernel)`, `showRemark(remark)` and `clear()`. */
  constructor(element, scene, actions) {
    this.#element = element;
    this.#scene = scene;
    this.#actions = actions;
  }

  showOverview() {
    const { panes, remarks } = this.#scene;
    const kernelEntry = (kernel) =>
      button(
        { class: "entry" },
        () => this.#actions.showKernel(kernel),
        html("b", {}, kernel.title),
        html("code", {}, kernel.box?.text ?? kernel.name),
      );
    const [refusals, rewrites] = this.#remarkSections(remarks);
    this.#show(
      section("kernels", "Kernels", listOf(panes.at(-1).kernels, kernelEntry)),
      refusals,
      section("legend", "Legend", legend()),
      section("keys", "Keys", definitions(KEYS)),
      rewrites,
    );
  }

  /** `box` is null for a kernel that the schedule has added. */
  showStep(box, kernels, { origins, remarks }) {
    const owner = box && scopesAround(box).find((scope) => scope.kernels.length > 0);
    const [refusals, rewrites] = this.#remarkSections(remarks);
    this.#showDetail(
      kernels.map((kernel) => kernel.title).join(", ") || SHAPE_NAMES[box.shape],
      box && html("p", {}, html("code", {}, box.text)),
      owner && button({ class: "more" }, () => this.#actions.visit(owner), `In ${owner.kernels[0].title}`),
      this.#sourceSection(origins),
      kernels.map(codeSection),
      refusals,
      rewrites,
      section("reads", "Reads", codeBlock(box?.reads ?? [])),
      section("writes", "Writes", codeBlock(box?.writes ?? [])),
    );
  }

  showAccess(box) {
    const count = box.containers.length;
    this.#showDetail(count > 1 ? `${count} containers` : SHAPE_NAMES[box.shape], codeBlock([box.text]));
  }

  showRemark({ rule, message, bytes, refusal }, { origins }) {
    const facts = refusal
      ? [
          ["Costs", bytes],
          ["Why", `${refusal.why} [${refusal.reason}]`],
          ...refusal.accesses.map(({ text }) => ["Access", html("code", {}, text)]),
          ["Example", refusal.witness && html("code", {}, refusal.witness)],
          ["To lift", refusal.remedy],
        ]
      : [["Saves", bytes]];
    const title = `${refusal ? "Left undone" : "Done"}: ${rule}`;
    this.#showDetail(title, html("p", {}, message), definitions(facts), this.#sourceSection(origins));
  }

  showMatches(boxes, query) {
    const entry = (box) =>
      button(
        { class: "entry" },
        () => this.#actions.visit(box),
        html("b", {}, box.stage.title),
        html("code", {}, box.containers.find((name) => name.toLowerCase().includes(query.toLowerCase())) ?? box.text),
        html("small", {}, box.parent ? `in ${box.parent.caption || box.parent.text}` : "at the top level"),
      );
    this.#showDetail(boxes.length === 1 ? "1 match" : `${boxes.length} matches`, listOf(boxes, entry));
  }

  #remarkSections(remarks) {
    const entry = (remark) =>
      button(
        { class: "entry" },
        () => this.#actions.showRemark(remark),
        html("b", {}, remark.bytes || remark.rule),
        html("span", {}, remark.message),
      );
    const refusals = remarks.filter((remark) => remark.refusal);
    const rewrites = remarks.filter((remark) => !remark.refusal);
    return [
      section("refusals", `Left undone (${refusals.length})`, listOf(refusals, entry)),
      section("rewrites", `Done (${rewrites.length})`, listOf(rewrites, entry)),
    ];
  }

  #sourceSection(origins) {
    const lines = sourceLines(this.#scene, origins);
    const files = [...new Set(lines.map(([file]) => file))];
    return files.map((file) => {
      const own = lines.filter((line) => line[0] === file);
      const quoted = own.map(([, number, text]) => [String(number), text]);
      const range = own.length > 1 ? `${own.length} lines from ${own[0][1]} to ${own.at(-1)[1]}` : `Line ${own[0][1]}`;
      const unquoted = html(
        "p",
        {},
        `${range}. To see the text, draw the page with `,
        html("code", {}, "--source-dir"),
        ".",
      );
      return section("source", `Source: ${file}`, quoted.some(([, text]) => text) ? definitions(quoted) : unquoted);
    });
  }

  #showDetail(title, ...content) {
    const back = button({ class: "back", title: "Back to the overview (Esc)" }, this.#actions.clear, "Overview");
    this.#show(html("div", { class: "bar" }, html("h2", { "aria-live": "polite" }, title), back), ...content);
  }

  // The button that was pressed is gone afterwards, so the focus stays with the panel.
  #show(...content) {
    const hadFocus = this.#element.contains(document.activeElement);
    const page = html("div", { tabindex: -1 }, ...content);
    this.#element.replaceChildren(page);
    this.#element.scrollTop = 0;
    if (hadFocus) page.focus({ preventScroll: true });
  }
}

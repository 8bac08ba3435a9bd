import { Camera } from "./camera.js";
import { button, html, svg } from "./dom.js";
import { drawSheet } from "./drawing.js";
import { arrange, boundsOf, setOpen } from "./geometry.js";
import { isVisible, scopesAround } from "./model.js";

// One stage on the screen: what is folded, what is highlighted, and the pointer and keys that change those.

/** Text is still legible at this scale. */
const LEGIBLE_SCALE = 0.7;
const PAN_STEP = 60;
const ZOOM_STEP = 1.25;

function union(rects) {
  const [left, top] = [0, 1].map((axis) => Math.min(...rects.map((rect) => rect[axis])));
  const [right, bottom] = [0, 1].map((axis) => Math.max(...rects.map((rect) => rect[axis] + rect[axis + 2])));
  return [left, top, right - left, bottom - top];
}

export class Pane {
  #content = svg("g", {});
  #elements = new Map();
  #selected = null;
  #marked = new Set();
  #camera;
  #select;

  /** `select` is told of the box that the user picks, or of null. */
  constructor(stage, select) {
    this.stage = stage;
    this.#select = select;
    const canvas = svg(
      "svg",
      {
        class: "sdfuse",
        tabindex: 0,
        role: "application",
        "aria-label": `${stage.title}: use the arrow keys to walk the graph`,
        click: (event) => this.#click(event),
        dblclick: (event) => !event.target.closest(".fold") && this.#toggle(this.#boxAt(event)),
        keydown: (event) => this.#press(event),
      },
      this.#content,
    );
    this.#camera = new Camera(canvas, this.#content);
    const bar = html(
      "div",
      { class: "bar" },
      html("h2", {}, stage.title),
      button({ class: "fold-all", title: "Fold every scope ([)" }, () => this.#foldAll(), "Fold"),
      button({ class: "unfold-level", title: "Unfold one more level (])" }, () => this.#unfoldLevel(), "Unfold"),
      button({ class: "fit", title: "Fit the view (0)" }, () => this.fit(), "Fit"),
    );
    this.element = html("section", { class: "pane" }, bar, canvas);
    this.element.style.flexGrow = Math.min(Math.max(stage.root.width, 560), 840);
  }

  /** Opens everything, or else as many whole levels as stay legible, and a lone loop around all the kernels. */
  start(unfoldsAll) {
    for (let level = this.#foldedScopes(); level.length > 0; level = this.#foldedScopes()) {
      for (const scope of level) setOpen(scope, true);
      const isMereFrame = level.length === 1 && level[0].kernels.length === 0 && !level[0].parent;
      if (unfoldsAll || isMereFrame || this.#fitsLegibly()) continue;
      for (const scope of level) setOpen(scope, false);
      break;
    }
    this.#draw();
    this.fit();
  }

  fit() {
    const { width, height } = arrange(this.stage.root);
    this.#camera.fit([0, 0, width, height]);
  }

  /** `marked` holds boxes and edges. A folded scope stands in for those inside it. */
  highlight(selected, marked) {
    this.#selected = selected?.stage === this.stage ? selected : null;
    this.#marked = marked;
    const shown = new Set(marked);
    for (const part of marked) {
      const hiding = part.stage === this.stage && scopesAround(part).findLast((scope) => !scope.open);
      if (hiding) shown.add(hiding);
    }
    for (const [part, element] of this.#elements) {
      element.classList.toggle("marked", shown.has(part));
      element.classList.toggle("selected", part === selected);
    }
  }

  /** Unfolds the way to those of the boxes that are here, and brings them into view. */
  reveal(parts) {
    const boxes = parts.filter((part) => part.stage === this.stage);
    if (boxes.length === 0) return;
    if (!boxes.every(isVisible)) {
      for (const scope of boxes.flatMap(scopesAround)) setOpen(scope, true);
      this.#draw();
      this.fit();
    }
    this.#camera.include(union(boxes.map(boundsOf)), LEGIBLE_SCALE);
  }

  #draw() {
    this.#elements.clear();
    this.#content.replaceChildren(drawSheet(this.stage.root, [0, 0], this.#elements));
    this.highlight(this.#selected, this.#marked);
  }

  #fitsLegibly() {
    const { width, height } = arrange(this.stage.root);
    return this.#camera.scaleToFit(width, height) >= LEGIBLE_SCALE;
  }

  #foldedScopes() {
    return this.stage.boxes.filter((box) => box.inside && !box.open && isVisible(box));
  }

  #unfoldLevel() {
    for (const scope of this.#foldedScopes()) setOpen(scope, true);
    this.#draw();
    this.fit();
  }

  #foldAll() {
    for (const box of this.stage.boxes) setOpen(box, false);
    this.#draw();
    this.fit();
  }

  // In a graph too large to show whole, the scope's header stays where it is, unless the scope would not fit there.
  #toggle(box) {
    if (!box?.inside) return;
    const [x, y, width] = boundsOf(box);
    setOpen(box, !box.open);
    this.#draw();
    if (this.#fitsLegibly()) {
      this.fit();
      return;
    }
    const bounds = boundsOf(box);
    const { scale } = this.#camera;
    this.#camera.pan((x + width / 2 - bounds[0] - bounds[2] / 2) * scale, (y - bounds[1]) * scale);
    this.#camera.include(bounds, LEGIBLE_SCALE);
  }

  #boxAt(event) {
    const element = event.target.closest(".box");
    return this.stage.boxes.find((box) => this.#elements.get(box) === element);
  }

  #click(event) {
    if (this.#camera.hasDragged) return;
    if (event.target.closest(".fold")) this.#toggle(this.#boxAt(event));
    else this.#select(this.#boxAt(event) ?? null);
  }

  #goTo(box) {
    if (!box) return;
    this.#select(box);
    this.reveal([box]);
  }

  #walk(step) {
    const visible = this.stage.boxes.filter((box) => this.#elements.has(box));
    this.#goTo(visible[Math.max(0, visible.indexOf(this.#selected) + step)]);
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const box = this.#elements.has(this.#selected) ? this.#selected : null;
    const camera = this.#camera;
    const pans = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
    const actions = {
      ArrowDown: () => this.#walk(1),
      ArrowUp: () => this.#walk(-1),
      ArrowRight: () => (box?.open ? this.#goTo(box.inside.boxes[0]) : this.#toggle(box)),
      ArrowLeft: () => (box?.open ? this.#toggle(box) : this.#goTo(box?.parent)),
      Enter: () => this.#toggle(box),
      "+": () => camera.zoom(ZOOM_STEP),
      "=": () => camera.zoom(ZOOM_STEP),
      "-": () => camera.zoom(1 / ZOOM_STEP),
      0: () => this.fit(),
      "[": () => this.#foldAll(),
      "]": () => this.#unfoldLevel(),
    };
    if (event.shiftKey && pans[event.key]) camera.pan(...pans[event.key].map((sign) => sign * PAN_STEP));
    else if (actions[event.key]) actions[event.key]();
    else return;
    event.preventDefault();
  }
}

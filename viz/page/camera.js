// Pan and zoom, by pointer, wheel and touch.

const FIT_MARGIN = 16;
const LARGEST_FIT = 1.2;
const DRAG_THRESHOLD = 4;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  /** Whether the last press moved the view, so that its click selects nothing. */
  hasDragged = false;
  #canvas;
  #content;
  #pointers = new Map();

  constructor(canvas, content) {
    this.#canvas = canvas;
    this.#content = content;
    canvas.addEventListener("wheel", (event) => this.#turnWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#pointers.set(event.pointerId, this.#pointOf(event));
      this.hasDragged = false;
    });
    window.addEventListener("pointermove", (event) => this.#drag(event));
    for (const ending of ["pointerup", "pointercancel"]) {
      window.addEventListener(ending, (event) => this.#pointers.delete(event.pointerId));
    }
  }

  get #size() {
    const { width, height } = this.#canvas.getBoundingClientRect();
    return [width, height];
  }

  /** The scale at which something of this size fills the view. */
  scaleToFit(width, height, largest = LARGEST_FIT) {
    const [across, down] = this.#size.map((length) => Math.max(1, length - 2 * FIT_MARGIN));
    return Math.min(largest, across / width, down / height);
  }

  fit([x, y, width, height]) {
    const [across, down] = this.#size;
    this.scale = this.scaleToFit(width, height);
    this.x = across / 2 - (x + width / 2) * this.scale;
    this.y = down / 2 - (y + height / 2) * this.scale;
    this.pan(0, 0);
  }

  /** Moves as little as it takes to bring the rectangle into view, at `leastScale` or more if it fits. */
  include(rect, leastScale) {
    const scale = Math.min(Math.max(this.scale, leastScale), this.scaleToFit(rect[2], rect[3], Infinity));
    const centre = [this.x, this.y].map((start, axis) => start + (rect[axis] + rect[axis + 2] / 2) * this.scale);
    this.zoom(scale / this.scale, centre);
    const [dx, dy] = this.#size.map((length, axis) => {
      const low = [this.x, this.y][axis] + rect[axis] * this.scale;
      return Math.max(FIT_MARGIN - low, Math.min(0, length - FIT_MARGIN - low - rect[axis + 2] * this.scale));
    });
    this.pan(dx, dy);
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.#content.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoom(factor, [x, y] = this.#size.map((length) => length / 2)) {
    const change = Math.min(Math.max(this.scale * factor, Math.min(this.scale, 0.01)), 4) / this.scale;
    this.scale *= change;
    this.pan((this.x - x) * (change - 1), (this.y - y) * (change - 1));
  }

  #pointOf(event) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #turnWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A pinch on a touchpad arrives as small turns with the control key.
    this.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), this.#pointOf(event));
  }

  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#pointOf(event);
    const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!this.hasDragged && distance(from, to) < DRAG_THRESHOLD) return;
    this.hasDragged = true;
    this.#pointers.set(event.pointerId, to);
    const anchor = [...this.#pointers.values()].find((point) => point !== to);
    if (anchor) this.zoom(distance(to, anchor) / Math.max(1, distance(from, anchor)), anchor);
    else this.pan(to[0] - from[0], to[1] - from[1]);
  }
}

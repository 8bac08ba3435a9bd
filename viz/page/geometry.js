// Graphviz has laid out each sheet with its scopes folded. To open one, each axis is stretched where the scope lies.
// A stretch keeps the order of all coordinates, so boxes stay apart and edges keep their way between them.

// These match layout.h.
export const LINE_HEIGHT = 15;
export const BOX_PADDING = 5;
const SCOPE_MARGIN = 12;

export const ACCESS_SHAPES = ["argument", "transient", "scalar", "carried", "mixed"];

/** The least stretch, from low to high, that gives each span `{low, high, size}` its size. */
function pushedMarks(marks, spans) {
  const moved = new Map();
  let shift = 0;
  for (const mark of marks) {
    for (const { low, high, size } of spans) {
      if (high === mark) shift = Math.max(shift, moved.get(low) + size - mark);
    }
    moved.set(mark, mark + shift);
  }
  return moved;
}

/** A rising function that makes room for the spans, evenly on both sides of each. */
function stretchFor(spans) {
  if (spans.length === 0) return (value) => value;
  const marks = [...new Set(spans.flatMap(({ low, high }) => [low, high]))].sort((a, b) => a - b);
  const forward = pushedMarks(marks, spans);
  const backward = pushedMarks(
    marks.map((mark) => -mark).reverse(),
    spans.map(({ low, high, size }) => ({ low: -high, high: -low, size })),
  );
  const growth = forward.get(marks.at(-1)) - marks.at(-1);
  const moved = marks.map((mark) => (forward.get(mark) + growth - backward.get(-mark)) / 2);
  return (value) => {
    const next = marks.findIndex((mark) => mark > value);
    if (next <= 0) return next === 0 ? value : value + growth;
    const part = (value - marks[next - 1]) / (marks[next] - marks[next - 1]);
    return moved[next - 1] + part * (moved[next] - moved[next - 1]);
  };
}

function sizeOf(box) {
  const [, , width, height] = box.rect;
  if (!box.open) return [width, height];
  const inside = arrange(box.inside);
  return [Math.max(width, inside.width + 2 * SCOPE_MARGIN), height + inside.height + SCOPE_MARGIN];
}

function stretchAlong(axis, boxes, sizes) {
  const spans = boxes.flatMap(({ rect, open }, i) => {
    const [low, length] = [rect[axis], rect[axis + 2]];
    if (!open) return [];
    // The middle keeps its length, so that what lies beside or above the scope stays together.
    const rim = Math.min(length / 4, SCOPE_MARGIN);
    const size = rim + (sizes[i][axis] - length) / 2;
    return [
      { low, high: low + rim, size },
      { low: low + length - rim, high: low + length, size },
    ];
  });
  return stretchFor(spans);
}

/** Moves a curve's points with the sheet, and its ends with the boxes that they touch. */
function movedCurve(edge, stretches, rects) {
  const curve = edge.curve.map((value, i) => stretches[i % 2](value));
  const attach = (at, handle, box) => {
    const [before, after] = [box.rect, rects[box.position]];
    for (const axis of [0, 1]) {
      const wanted = box.open ? curve[at + axis] : after[axis] + edge.curve[at + axis] - before[axis];
      const reached = Math.min(Math.max(wanted, after[axis]), after[axis] + after[axis + 2]);
      if (axis === 0) curve[handle] += reached - curve[at];
      curve[at + axis] = reached;
    }
  };
  attach(0, 2, edge.source);
  attach(curve.length - 2, curve.length - 4, edge.target);
  return curve;
}

/** The sheet's size and its `rects`, `curves` and `labels` with the scopes that are open now. */
export function arrange(sheet) {
  if (sheet.arranged) return sheet.arranged;
  const sizes = sheet.boxes.map(sizeOf);
  const stretches = [0, 1].map((axis) => stretchAlong(axis, sheet.boxes, sizes));
  const moved = (rect, size) => {
    const centre = (axis) => stretches[axis](rect[axis] + rect[axis + 2] / 2);
    const within = (axis) => {
      const [low, high] = [rect[axis], rect[axis] + rect[axis + 2]].map(stretches[axis]);
      return Math.min(Math.max(centre(axis) - size[axis] / 2, low), high - size[axis]);
    };
    return [within(0), within(1), ...size];
  };
  const rects = sheet.boxes.map((box, i) => moved(box.rect, sizes[i]));
  // Rounding may leave a box just beyond the sheet, so the growth is taken further out.
  const grown = (length, axis) => stretches[axis](length + SCOPE_MARGIN) - SCOPE_MARGIN;
  sheet.arranged = {
    width: grown(sheet.width, 0),
    height: grown(sheet.height, 1),
    rects,
    curves: sheet.edges.map((edge) => movedCurve(edge, stretches, rects)),
    labels: sheet.edges.map(({ rect }) => rect && moved(rect, rect.slice(2))),
  };
  return sheet.arranged;
}

export function setOpen(box, open) {
  if (!box.inside || box.open === open) return;
  box.open = open;
  for (let outer = box; outer; outer = outer.parent) outer.sheet.arranged = null;
}

/** Where the sheet of an open scope starts within it. */
export function insideOffset(box) {
  return [(arrange(box.sheet).rects[box.position][2] - arrange(box.inside).width) / 2, box.rect[3]];
}

/** The rectangle of a visible box on the outermost sheet. */
export function boundsOf(box) {
  const [x, y, width, height] = arrange(box.sheet).rects[box.position];
  if (!box.parent) return [x, y, width, height];
  const [left, top] = boundsOf(box.parent);
  const [dx, dy] = insideOffset(box.parent);
  return [left + dx + x, top + dy + y, width, height];
}

/** As outline() in svg.cpp. */
export function outline(shape, w, h) {
  const chamfered = (x, y) => `M${x} 0H${w - x}L${w} ${y}V${h - y}L${w - x} ${h}H${x}L0 ${h - y}V${y}Z`;
  const rounded = (r) => {
    const arc = `A${r} ${r} 0 0 1`;
    return `M${r} 0H${w - r}${arc} ${w} ${r}V${h - r}${arc} ${w - r} ${h}H${r}${arc} 0 ${h - r}V${r}${arc} ${r} 0Z`;
  };
  if (ACCESS_SHAPES.includes(shape)) return rounded(Math.min(12, h / 2));
  if (shape === "tasklet") return chamfered(6, 6);
  if (shape === "map") return chamfered(16, 10);
  return rounded(shape === "loop" ? 10 : 2);
}

export function arrowhead(curve) {
  const [x, y] = curve.slice(-2);
  let [dx, dy] = [0, 1];
  for (let i = curve.length - 4; i >= 0; i -= 2) {
    const distance = Math.hypot(x - curve[i], y - curve[i + 1]);
    if (distance <= 4) continue;
    [dx, dy] = [(x - curve[i]) / distance, (y - curve[i + 1]) / distance];
    break;
  }
  return `M${x} ${y}l${-6 * dx - 3 * dy} ${-6 * dy + 3 * dx}l${6 * dy} ${-6 * dx}Z`;
}

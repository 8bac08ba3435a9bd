import { svg } from "./dom.js";
import { arrange, arrowhead, BOX_PADDING, insideOffset, LINE_HEIGHT, outline } from "./geometry.js";

// Sheets as SVG elements, with the classes that svg.cpp gives them.

const BASELINE = 11;

function textLines(lines, kind, centre, top) {
  return lines.map((line, i) => svg("text", { class: kind, x: centre, y: top + BASELINE + i * LINE_HEIGHT }, line));
}

function drawEdge(edge, curve, label) {
  return svg(
    "g",
    { class: edge.containers.length > 0 ? "edge" : "edge order" },
    svg("path", { class: "line", d: `M${curve.slice(0, 2).join(" ")}C${curve.slice(2).join(" ")}` }),
    svg("path", { class: "head", d: arrowhead(curve) }),
    label && svg("rect", { x: label[0], y: label[1], width: label[2], height: label[3], rx: 3 }),
    label && textLines(edge.label, "memlet", label[0] + label[2] / 2, label[1]),
  );
}

function drawFoldSign(box, x) {
  return svg(
    "g",
    { class: "fold", transform: `translate(${x} ${box.rect[3] / 2})` },
    svg("circle", { r: 11, class: "reach" }),
    svg("circle", { r: 6.5 }),
    svg("path", { d: box.open ? "M-3.5 0h7" : "M-3.5 0h7M0 -3.5v7" }),
  );
}

function drawBox(box, [x, y, width, height], elements) {
  const centre = width / 2;
  const element = svg(
    "g",
    { class: `box ${box.shape}${box.kernels.length > 0 ? " kernel" : ""}`, transform: `translate(${x} ${y})` },
    svg("title", {}, box.text),
    svg("path", { class: "outline", d: outline(box.shape, width, height) }),
    textLines(box.label, "label", centre, BOX_PADDING),
    box.caption && textLines([box.caption], "caption", centre, BOX_PADDING + box.label.length * LINE_HEIGHT),
    box.inside && drawFoldSign(box, centre - box.rect[2] / 2 + 15),
    box.open && drawSheet(box.inside, insideOffset(box), elements),
  );
  if (box.inside) element.classList.add(box.open ? "open" : "folded");
  elements.set(box, element);
  return element;
}

/** Draws the sheet and the open scopes on it, and notes in `elements` the element of each box and edge. */
export function drawSheet(sheet, [x, y], elements) {
  const { rects, curves, labels } = arrange(sheet);
  const edges = sheet.edges.map((edge, i) => elements.set(edge, drawEdge(edge, curves[i], labels[i])).get(edge));
  const boxes = sheet.boxes.map((box, i) => drawBox(box, rects[i], elements));
  return svg("g", { transform: `translate(${x} ${y})` }, edges, boxes);
}

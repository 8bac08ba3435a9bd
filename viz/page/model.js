// The scene that html.cpp writes, with its numbers turned into references.

function linkSheet(stage, number, parent) {
  const sheet = stage.sheets[number];
  sheet.boxes = sheet.boxes.map((stored, position) => {
    const defaults = { caption: "", containers: [], reads: [], writes: [], origins: [], kernels: [] };
    const box = { ...defaults, ...stored, stage, sheet, position, parent, open: false };
    box.kernels = box.kernels.map((kernel) => stage.kernels[kernel]);
    for (const kernel of box.kernels) kernel.box = box;
    stage.boxes.push(box);
    box.inside = stored.sheet === undefined ? null : linkSheet(stage, stored.sheet, box);
    return box;
  });
  sheet.edges = sheet.edges.map((stored) => {
    return { label: [], containers: [], ...stored, source: sheet.boxes[stored.from], target: sheet.boxes[stored.to] };
  });
  return sheet;
}

/** Each stage gets its `root` sheet and all its `boxes`, a scope before what it holds. */
export function readScene(text) {
  const scene = JSON.parse(text);
  for (const stage of scene.panes) {
    stage.kernels = stage.kernels.map((kernel, number) => ({ ...kernel, title: `kernel ${number + 1}`, stage }));
    stage.boxes = [];
    stage.root = linkSheet(stage, 0, null);
  }
  return scene;
}

/** Innermost first. */
export function scopesAround(box) {
  return box.parent ? [box.parent, ...scopesAround(box.parent)] : [];
}

export function isVisible(box) {
  return scopesAround(box).every((scope) => scope.open);
}

/** The box and all inside it. */
export function subtree(box) {
  return [box, ...(box.inside?.boxes.flatMap(subtree) ?? [])];
}

/** The distinct source lines of these origins, as `[file, line, text]`, in the order of the source. */
export function sourceLines(scene, origins) {
  const lines = new Map();
  for (const origin of origins) {
    const line = scene.lines[origin];
    if (line) lines.set(`${line[1]}:${line[0]}`, line);
  }
  return [...lines.values()].sort((a, b) => (a[0] === b[0] ? a[1] - b[1] : a[0] < b[0] ? -1 : 1));
}

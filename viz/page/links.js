import { scopesAround, subtree } from "./model.js";

// What a selection is tied to. Each function gives `marked`, the boxes and edges to highlight.

/** The box, and the loops around it out to its kernel. */
function withItsLoops(box) {
  const chain = [box, ...scopesAround(box)];
  const kernel = chain.findIndex((scope) => scope.kernels.length > 0);
  return chain.slice(0, kernel + 1 || 1).filter((part) => part === box || part.shape !== "group");
}

function boxesFrom(stage, origins) {
  return stage.boxes.filter((box) => box.origins.some((origin) => origins.has(origin)));
}

function remarksOn(scene, origins) {
  return scene.remarks.filter(
    (remark) =>
      remark.origins.some((origin) => origins.has(origin)) ||
      remark.refusal?.accesses.some((access) => origins.has(access.origin)),
  );
}

/** For a leaf or a scope: what does the same work in the other stage, and the `origins` and `remarks` of both. */
export function linksOfStep(scene, box) {
  const parts = subtree(box);
  const work = new Set([
    ...parts.flatMap((part) => (part.inside ? [] : part.origins)),
    ...parts.flatMap((part) => part.kernels.flatMap((kernel) => kernel.origins)),
  ]);
  const marked = new Set();
  for (const stage of scene.panes.filter((other) => other !== box.stage)) {
    const leaves = boxesFrom(stage, work).filter((other) => !other.inside);
    // A statement that has been merged into another lives on only in its kernel's list.
    const heirs = stage.kernels.filter((kernel) => kernel.box && kernel.origins.some((origin) => work.has(origin)));
    for (const part of [...leaves.flatMap(withItsLoops), ...heirs.map((kernel) => kernel.box)]) marked.add(part);
  }
  const sources = box.stage === scene.panes[0] ? [] : [...marked].filter((part) => box.inside || !part.inside);
  const origins = new Set([...work, ...[...parts, ...sources].flatMap((part) => part.origins)]);
  return { marked, origins, remarks: remarksOn(scene, origins) };
}

/** For an access node: every other that shows one of its containers. */
export function linksOfAccess(scene, box) {
  const names = new Set(box.containers);
  const shows = (other) => other.containers.some((name) => names.has(name));
  return { marked: new Set(scene.panes.flatMap((stage) => stage.boxes.filter(shows))) };
}

/** The memlets of a leaf that an access such as `write t[i + 1]` names. */
function edgesOf(leaf, text) {
  const [verb] = text.split(" ", 1);
  const isNamed = (name) => text === `${verb} ${name}` || text.startsWith(`${verb} ${name}[`);
  return leaf.sheet.edges.filter(
    (edge) => (verb === "read" ? edge.target : edge.source) === leaf && edge.containers.some(isNamed),
  );
}

function marksOfAccess(stage, { origin, text }) {
  const candidates = boxesFrom(stage, new Set([origin]));
  const edges = candidates.flatMap((box) => edgesOf(box, text));
  // Copies of a statement share its origin, and not all of them make the access.
  return edges.length > 0 ? edges.flatMap((edge) => [edge, edge.source, edge.target]) : candidates;
}

/** For a refusal its accesses; for any other remark the nodes that it names. */
export function linksOfRemark(scene, remark) {
  const accesses = remark.refusal?.accesses ?? [];
  const marked = scene.panes.flatMap((stage) => {
    const found = accesses.flatMap((access) => marksOfAccess(stage, access));
    return found.length > 0 ? found : boxesFrom(stage, new Set(remark.origins));
  });
  return { marked: new Set(marked), origins: [...remark.origins, ...accesses.map((access) => access.origin)] };
}

/** The boxes that mention `query`, best first: exact names, then bundles and parts of names, then code. Outer ones lead. */
export function search(scene, query) {
  const wanted = query.toLowerCase();
  const rankOf = (box) => {
    const names = [...box.containers, ...box.kernels.flatMap((kernel) => [kernel.name, kernel.title])];
    const lowered = names.map((name) => name.toLowerCase());
    if (lowered.includes(wanted) && box.containers.length < 2) return 1;
    if (lowered.some((name) => name.includes(wanted))) return 2;
    return box.containers.length === 0 && box.text.toLowerCase().includes(wanted) ? 3 : 0;
  };
  return scene.panes
    .flatMap((stage) => stage.boxes.map((box) => ({ box, rank: rankOf(box) })))
    .filter(({ rank }) => rank > 0)
    .map((match) => ({ ...match, depth: scopesAround(match.box).length }))
    .sort((a, b) => a.rank - b.rank || a.depth - b.depth)
    .map(({ box }) => box);
}

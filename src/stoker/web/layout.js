// Where each box goes. Each open stack or group is laid out alone, and is then one box in its parent.

import dagre from "./vendor/dagre.js";

export const BOX = { width: 168, height: 46 };
export const PADDING = 24; // which has room for the name
const GAP = 18, RANK_GAP = 54;
const MOST_FOR_DAGRE = 80;

/** The centre of each box that holds no others. `inside` maps a path, or null, to those in it. */
export function layOut(inside, edges) {
  const within = new Map([...inside].flatMap(([outer, paths]) => paths.map((path) => [path, outer])));
  const edgesIn = Map.groupBy(edges.filter((edge) => edge.from !== edge.to), (edge) => within.get(edge.from));

  function measure(path) {
    if (!inside.has(path)) return { path, ...BOX };
    const { parts, width, height } = arrange(inside.get(path).map(measure), edgesIn.get(path) ?? []);
    const content = { parts, width, height, x: PADDING, y: PADDING };
    return { parts: [content], path, width: width + 2 * PADDING, height: height + 2 * PADDING };
  }

  const centres = new Map();
  (function place(box, x, y) {
    if (!box.parts) centres.set(box.path, { x: x + box.width / 2, y: y + box.height / 2 });
    for (const part of box.parts ?? []) place(part, x + part.x, y + part.y);
  })(inside.has(null) ? measure(null) : { parts: [] }, 0, 0);
  return centres;
}

function arrange(boxes, edges) {
  const joined = new Set(edges.flatMap((edge) => [edge.from, edge.to]));
  const linked = boxes.filter((box) => joined.has(box.path)), loose = boxes.filter((box) => !joined.has(box.path));
  if (!linked.length) return packed(loose, GAP);
  const drawing = linked.length <= MOST_FOR_DAGRE && edges.length <= 3 * MOST_FOR_DAGRE ? layered(linked, edges) : ranked(linked, edges);
  return loose.length ? packed([drawing, packed(loose, GAP, drawing.width)], 2 * GAP, 1) : drawing;
}

function layered(boxes, edges) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "BT", nodesep: GAP + 8, ranksep: RANK_GAP });
  const ids = new Map(boxes.map((box, index) => [box.path, `n${index}`]));
  for (const box of boxes) graph.setNode(ids.get(box.path), { width: box.width, height: box.height });
  for (const edge of edges) graph.setEdge(ids.get(edge.from), ids.get(edge.to), {});
  dagre.layout(graph);
  const parts = boxes.map((box) => {
    const { x, y } = graph.node(ids.get(box.path));
    return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
  });
  return { parts, width: graph.graph().width, height: graph.graph().height };
}

/** Dagre would take seconds, and give one line of a thousand. So each rank is a block, and blocks wrap. */
function ranked(boxes, edges) {
  const readers = Map.groupBy(edges, (edge) => edge.to), waits = new Map(), ranks = new Map();
  for (const edge of edges) waits.set(edge.from, (waits.get(edge.from) ?? 0) + 1);
  const ready = boxes.map((box) => box.path).filter((path) => !waits.has(path));
  for (const path of ready) {
    for (const { from } of readers.get(path) ?? []) {
      ranks.set(from, Math.max(ranks.get(from) ?? 0, (ranks.get(path) ?? 0) + 1));
      if (waits.set(from, waits.get(from) - 1).get(from) === 0) ready.push(from);
    }
  }
  const blocks = [...Map.groupBy(boxes, (box) => ranks.get(box.path) ?? 0)].sort(([a], [b]) => a - b);
  return packed(blocks.map(([, block]) => packed(block, GAP)), RANK_GAP);
}

/** In rows, to about the shape of a screen unless the width is given. */
function packed(boxes, gap, widest) {
  const area = boxes.reduce((sum, box) => sum + (box.width + gap) * (box.height + gap), 0);
  widest ??= Math.max(Math.sqrt(1.7 * area), boxes.length > 3 ? 2 * BOX.width + gap : 0);
  let x = 0, y = 0, width = 0, height = 0;
  const parts = boxes.map((box) => {
    if (x > 0 && x + box.width > widest) [x, y] = [0, height + gap];
    const part = { ...box, x, y };
    [width, height, x] = [Math.max(width, x + box.width), Math.max(height, y + box.height), x + box.width + gap];
    return part;
  });
  return { parts, width, height };
}

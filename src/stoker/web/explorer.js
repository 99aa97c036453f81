// The graph, the same resources as a list for the keyboard, and the one that is chosen.

import { el } from "./dom.js";
import { graphView } from "./graph.js";
import { resourceView } from "./resource.js";
import { treeView } from "./tree.js";
import { WORST_FIRST, blamed, moodOf } from "./words.js";

export function explorer(place) {
  const opened = new Set();
  let resources = new Map(), outline = { resources: [], edges: [] }, chosen;
  const controls = {
    opened,
    choose: (path) => (location.hash = path ? place.link("graph", path) : place.link("graph")),
    fold(path, open) {
      open ? opened.add(path) : opened.delete(path);
      render();
      graph.reveal(path);
    },
  };
  const [tree, graph, panel] = [treeView(controls), graphView(controls), resourceView(place, controls)];

  function render() {
    tree.show(resources, chosen);
    graph.show(outline, resources, chosen);
  }

  return {
    element: el("div", { class: "explorer" }, tree.element, graph.element, panel.element),
    async show(stack, path) {
      outline = await place.api("GET", ["graph"]);
      resources = summarised(stack, outline.links);
      const moved = path !== chosen;
      chosen = path;
      for (let up = moved && resources.get(path)?.within; up; up = resources.get(up)?.within) opened.add(up);
      await panel.show(path, stack);
      render();
      if (moved && path) graph.reveal(path);
    },
    tick: panel.tick,
    close: graph.close,
  };
}

/** By path, each with its `children` and its `mood`, which is the worst of all inside it and of its links. */
function summarised(stack, links) {
  const found = new Map(stack.resources.map((each) => [each.resource, {
    ...each, children: [], mood: moodOf(each.status), word: each.status,
    name: each.within ? each.resource.slice(each.within.length + 1) : each.resource,
  }]));
  for (const { resource } of blamed(stack)) Object.assign(found.get(resource), { mood: "bad" });
  for (const metric of stack.metrics) for (const path of [metric.group, metric.autoscaler]) Object.assign(found.get(path) ?? {}, { metric });
  for (const { resource, health } of stack.findings) Object.assign(found.get(resource) ?? {}, { mood: moodOf(health), word: health });
  for (const { resource, hook } of stack.hooks) Object.assign(found.get(resource) ?? {}, { mood: "odd", word: `waits for ${hook}` });
  for (const each of found.values()) found.get(each.within)?.children.push(each);
  for (const each of found.values()) spread(each, each.within);
  for (const { resource, from, kind } of links) {
    const link = found.get(resource);
    if (!link || WORST_FIRST.indexOf(link.mood) > WORST_FIRST.indexOf("odd")) continue;
    for (const each of link.children) spread(each, `${from}.${each.name}`, kind);
    spread(link, from, kind);
  }
  return found;

  /** Give a mood to the resource at a path and to all that hold it, unless theirs is as bad. */
  function spread({ mood, word, name }, path, by = name) {
    for (let up = found.get(path); up && WORST_FIRST.indexOf(mood) < WORST_FIRST.indexOf(up.mood); up = found.get(up.within)) {
      Object.assign(up, { mood }, (mood === "bad" || mood === "odd") && { word: `${by}: ${word}` });
    }
  }
}

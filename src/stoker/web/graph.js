// The drawing, by Cytoscape. It is changed in place, so that the view stays where the user put it.

import { button, el } from "./dom.js";
import { BOX, PADDING, layOut } from "./layout.js";
import cytoscape from "./vendor/cytoscape.js";
import { SIGNS, count, shortType, shortened } from "./words.js";

const LARGEST_ZOOM = 1.15, READABLE_ZOOM = 0.7, STEP = 80, LONGEST_NAME = 20;

export function graphView({ opened, choose, fold }) {
  let cy, shape, steered = false;
  const canvas = el("div", {
    class: "canvas", tabindex: 0, role: "img", onkeydown,
    "aria-label": "The graph. Arrow keys move it, plus and minus zoom, and zero fits it. The list has the same resources.",
  });
  const restyle = () => cy?.style(style());
  const resized = new ResizeObserver(() => {
    cy?.resize();
    if (cy && !steered) fit();
  });

  function start() {
    cy = cytoscape({ container: canvas, style: style(), minZoom: 0.02, maxZoom: 2.5, autoungrabify: true, autounselectify: true, boxSelectionEnabled: false });
    cy.on("onetap", "node", (event) => choose(event.target.data("path")));
    cy.on("onetap", "edge[link]", (event) => choose(event.target.data("link")));
    cy.on("dbltap", "node.holds", ({ target }) => fold(target.data("path"), !opened.has(target.data("path"))));
    cy.on("dragpan scrollzoom pinchzoom", () => (steered = true));
    addEventListener("theme", restyle);
    resized.observe(canvas);
  }

  function fit() {
    steered = false;
    cy.fit(undefined, 30);
    if (cy.zoom() > LARGEST_ZOOM) cy.zoom(LARGEST_ZOOM).center();
  }

  function zoom(factor) {
    steered = true;
    cy.zoom({ level: cy.zoom() * factor, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  }

  function onkeydown(event) {
    const way = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    const pan = () => {
      steered = true;
      cy.panBy({ x: way[0] * STEP, y: way[1] * STEP });
    };
    const act = way ? pan : { "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), 0: fit }[event.key];
    if (!act || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  }

  function rebuild(nodes, edges, links) {
    const groups = [...Map.groupBy(nodes, (node) => node.within)];
    const inside = new Map(groups.map(([outer, own]) => [outer, own.map((n) => n.resource)]));
    const centres = layOut(inside, edges);
    const own = ({ resource, within }) => (within ? resource.slice(within.length + 1) : resource);
    const short = new Map(groups.map(([outer, all]) => [outer, shortened(all.map(own), LONGEST_NAME)]));
    const linkOf = new Map(links.map(({ from, to, kind, resource }) => [JSON.stringify([from, to, kind]), resource]));
    cy.elements().remove();
    cy.add([
      ...nodes.map(({ resource, within }) => ({
        data: {
          id: idOf(resource), path: resource, parent: within ? idOf(within) : undefined, label: "",
          name: short.get(within).get(own({ resource, within })),
        },
        position: centres.get(resource),
      })),
      ...edges.map(({ from, to, kind }, index) => ({
        data: { id: `edge ${index}`, source: idOf(from), target: idOf(to), kind, label: kind, link: linkOf.get(JSON.stringify([from, to, kind])) },
        classes: [kind === "depends_on" ? "dependency" : "relationship", edges.length > 300 ? "crowded" : ""],
      })),
    ]);
  }

  return {
    element: el("div", { class: "card graph" }, canvas,
      el("div", { class: "legend" },
        el("span", { class: "dependency" }, "depends on"), el("span", { class: "relationship" }, "relationship"),
        el("span", { class: "faint clipped" }, "Double-click a group to open it"),
        el("button", { type: "button", onclick: () => zoom(1 / 1.3) }, "−"), el("button", { type: "button", onclick: () => zoom(1.3) }, "+"),
        button("Fit", "fit", fit))),

    show(outline, resources, chosen) {
      if (!cy) start();
      const shown = new Set();
      const nodes = outline.resources.filter(({ resource, within }) =>
        (!within || (shown.has(within) && opened.has(within))) && shown.add(resource));
      const edges = outline.edges.filter((edge) => shown.has(edge.from) && shown.has(edge.to));
      const before = shape;
      shape = JSON.stringify([nodes, edges]);
      cy.batch(() => {
        if (shape !== before) rebuild(nodes, edges, outline.links);
        for (const node of nodes) dress(cy.getElementById(idOf(node.resource)), node, resources.get(node.resource), chosen);
        for (const edge of cy.edges("[link]")) dressLink(edge, resources.get(edge.data("link")));
        cy.edges(".near").removeClass("near");
        cy.getElementById(idOf(chosen)).connectedEdges().addClass("near");
      });
      if (shape !== before && !steered) fit();
    },

    /** Bring a resource into view, unless it can be read where it is. */
    reveal(path) {
      const node = cy.getElementById(idOf(path));
      if (node.empty()) return;
      cy.resize();
      if (!steered) fit();
      const { x1, y1, x2, y2 } = node.renderedBoundingBox();
      const seen = x1 >= 0 && y1 >= 0 && x2 <= cy.width() && y2 <= cy.height();
      if (seen && (node.isParent() || cy.zoom() >= READABLE_ZOOM / 2)) return;
      steered = true;
      if (node.isParent()) cy.fit(node, 40);
      if (!node.isParent() || cy.zoom() > LARGEST_ZOOM) cy.zoom(READABLE_ZOOM * 1.2).center(node);
    },

    close() {
      removeEventListener("theme", restyle);
      resized.disconnect();
      cy?.destroy();
    },
  };
}

function idOf(path) {
  return `node ${path}`;
}

function dressLink(edge, { mood = "idle" } = {}) {
  const ailing = mood === "bad" || mood === "odd", label = `${ailing ? `${SIGNS[mood]} ` : ""}${edge.data("kind")}`;
  if (edge.data("label") !== label) edge.data("label", label).toggleClass("bad", mood === "bad").toggleClass("odd", mood === "odd");
}

function dress(node, { resource, type }, known, chosen) {
  const { mood = "idle", children = [], metric } = known ?? {};
  const clip = (text) => (text.length > 23 ? `${text.slice(0, 22)}…` : text);
  const name = `${mood === "good" ? "" : `${SIGNS[mood]} `}${node.data("name")}`;
  const title = children.length ? `${name} (${children.length})` : name;
  const load = metric && (metric.value === null ? "no data" : `metric ${metric.value.toLocaleString()}`);
  const detail = metric?.group === resource ? `${count(metric.size, "member")} · ${load}` : clip(shortType(type));
  const label = node.isParent() ? [title, load].filter(Boolean).join(" · ") : `${title}\n${detail}`;
  const classes = [mood, children.length ? "holds" : "", resource === chosen ? "chosen" : ""].join(" ");
  if (node.scratch("_look") !== label + classes) node.scratch("_look", label + classes).data("label", label).classes(classes);
}

function style() {
  const probe = document.body.appendChild(el("span"));
  const colour = (name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const text = { color: colour("text"), "font-family": getComputedStyle(probe).fontFamily, "font-size": 12, "min-zoomed-font-size": 5 };
  const line = (name) => ({ "line-color": colour(name), "target-arrow-color": colour(name) });
  const rules = {
    node: {
      ...text, ...BOX, shape: "round-rectangle", label: "data(label)", "text-wrap": "wrap", "text-valign": "center",
      "line-height": 1.35, "border-width": 1.5, "overlay-opacity": 0,
    },
    ...Object.fromEntries(Object.keys(SIGNS).map((mood) =>
      [`node.${mood}`, { "border-color": colour(mood), "background-color": colour(`${mood}-wash`) }])),
    "node.odd:childless, node.bad:childless": { "underlay-color": colour("odd"), "underlay-padding": 9, "underlay-opacity": 0.35 },
    "node.bad:childless": { "underlay-color": colour("bad") },
    "node.holds": { "border-width": 5, "border-style": "double" },
    "node:parent": {
      "text-valign": "top", "text-margin-y": 19, "font-weight": "bold", padding: PADDING,
      "background-color": colour("page"), "border-width": 1.5, "border-style": "solid",
    },
    "node.chosen": { "outline-width": 3, "outline-color": colour("accent"), "outline-offset": 2 },
    edge: { ...line("edge"), width: 1.5, "curve-style": "bezier", "target-arrow-shape": "triangle", "overlay-opacity": 0 },
    "edge.crowded": { "curve-style": "straight", "line-opacity": 0.25 },
    "edge.relationship": {
      ...text, ...line("link"), color: colour("link"), width: 2, "line-style": "dashed", "target-arrow-shape": "circle", label: "data(label)",
      "text-background-color": colour("card"), "text-background-opacity": 1, "text-background-padding": 2,
    },
    ...Object.fromEntries(["odd", "bad"].map((mood) => [`edge.${mood}`, { ...line(mood), color: colour(mood), width: 3 }])),
    "edge.near": { width: 2.5, "line-opacity": 1 },
    "edge.near.dependency": line("accent"),
  };
  probe.remove();
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}

// One stack: its heading, what needs attention, and its views.

import { setPaused } from "./actions.js";
import { link, stackApi } from "./api.js";
import { attentionView } from "./attention.js";
import { detailsView } from "./details.js";
import { button, draw, el } from "./dom.js";
import { explorer } from "./explorer.js";
import { historyView } from "./history.js";
import { timelineView } from "./timeline.js";
import { badge, healthOf, reading } from "./words.js";

const VIEWS = { graph: "Graph", timeline: "Timeline", history: "History", details: "Outputs and parameters" };
const METRICS_PAUSE = 3000, LONGEST_PAUSE = 15_000;

export function stackPage(project, id, retitle, refreshSoon) {
  const api = stackApi(project, id);
  let stack, view, chosen, readAt, stale = true;
  const place = { api, link: (...steps) => link(project, id, ...steps), changed };
  const [heading, facts, tabs] = [el("div", { class: "title" }), el("ul", { class: "facts" }), el("nav", { class: "tabs", "aria-label": "Views" })];
  const attention = attentionView(place);
  const views = { graph: explorer(place), timeline: timelineView(place), history: historyView(place), details: detailsView(place) };

  function changed() {
    stale = true;
    refreshSoon();
  }

  function drawHeading() {
    const { name, status, description, paused, allowed } = stack, health = healthOf(stack);
    draw(heading, [name, health, status, description, paused, allowed], () => [
      el("h1", {}, name), badge(health), el("span", { class: "status" }, status),
      el("span", { class: "faint clipped", title: description }, description),
      health !== "deleted" && allowed.includes("pause") && button(paused ? "Resume" : "Pause", "pause", () => setPaused(place, !paused)),
      allowed.length === 0 && el("span", { class: "badge idle" }, "read only"),
    ]);
  }

  function drawFacts() {
    const readings = stack.metrics.map((metric) => [metric.group ?? metric.autoscaler, reading(metric)]);
    const others = (label, names) => names.length > 0 && el("li", {}, label,
      names.map((name, index) => [index ? ", " : " ", el("a", { href: link(project, name), "data-key": `${label} ${name}` }, name)]));
    draw(facts, [readings, stack.reads, stack.read_by], () => [
      readings.map(([path, text]) => el("li", {}, el("a", { href: place.link("graph", path), "data-key": `metric ${path}` }, path), `: ${text}`)),
      others("Reads", stack.reads), others("Read by", stack.read_by),
    ]);
  }

  /** Events are cheap to ask for, and every change has one, but for a new reading of a metric, or a new reader. */
  async function hasChanged() {
    if (Date.now() > readAt + (stack.metrics.length ? METRICS_PAUSE : LONGEST_PAUSE)) return true;
    const news = await api("GET", ["events"], { query: { after: stack.after } });
    return news.after !== stack.after || news.stack.health !== stack.health || stack.health === "converging";
  }

  return {
    element: el("div", { class: "stack" }, heading, facts, attention.element, tabs, Object.values(views).map((each) => each.element)),
    go(name, part) {
      [view, chosen, stale] = [Object.hasOwn(VIEWS, name) ? name : "graph", part, true];
      for (const [key, each] of Object.entries(views)) each.element.hidden = key !== view;
      draw(tabs, view, () => Object.entries(VIEWS).map(([key, label]) =>
        el("a", { href: place.link(key), "data-key": key, "aria-current": key === view && "page" }, label)));
    },
    async refresh() {
      if (!stale && !(await hasChanged())) return void views[view].tick?.();
      stale = false;
      try {
        [stack, readAt] = [await api("GET"), Date.now()];
        retitle(stack.name);
        drawHeading();
        drawFacts();
        attention.show(stack);
        await views[view].show(stack, chosen);
      } catch (error) {
        stale = true;
        throw error;
      }
    },
    close: () => views.graph.close(),
  };
}

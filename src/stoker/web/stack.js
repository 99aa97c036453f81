// One stack: its heading, what needs attention, and its three views.

import { clearHook, review, setPaused } from "./actions.js";
import { link, stackApi } from "./api.js";
import { button, draw, el, section, table, value } from "./dom.js";
import { explorer } from "./explorer.js";
import { timelineView } from "./timeline.js";
import { badge, count, moment } from "./words.js";

const VIEWS = { graph: "Graph", timeline: "Timeline", details: "Outputs and parameters" };
const MOST_NOTICES = 4;

export function stackPage(project, id, retitle, refreshSoon) {
  const api = stackApi(project, id);
  let stack, view, resource, stale = true;
  const place = { api, link: (...steps) => link(project, id, ...steps), changed };
  const [heading, attention, tabs] = [el("div", { class: "title" }), el("ul", { class: "attention" }), el("nav", { class: "tabs", "aria-label": "Views" })];
  const views = { graph: explorer(place), timeline: timelineView(place), details: detailsView() };

  function changed() {
    stale = true;
    refreshSoon();
  }

  function drawHeading() {
    const paused = stack.paused;
    draw(heading, [stack.name, stack.health, stack.status, stack.description, paused], () => [
      el("h1", {}, stack.name), badge(stack.health), el("span", { class: "status" }, stack.status),
      el("span", { class: "faint clipped" }, stack.description),
      !stack.status.startsWith("DELETE_COMPLETE") && button(paused ? "Resume" : "Pause", "pause", () => setPaused(place, !paused)),
    ]);
  }

  function notices() {
    const about = (path) => el("a", { href: place.link("graph", path), "data-key": `about ${path}` }, path);
    const notice = (mood, text, action) => el("li", { class: mood }, el("span", {}, text), action);
    const actions = {
      held: (key, drifts) => button("Review and apply…", key, () => review(place, drifts)),
      drifted: (key) => button("Review and repair…", key, () => review(place, true)),
    };
    const hooked = stack.hooks.map((each) => `${each.resource} (the hook`);
    const waits = stack.waiting_for.filter((wait) => !hooked.some((start) => wait.startsWith(start)));
    const all = [
      ...(stack.status.endsWith("FAILED") ? [notice("bad", stack.reason)] : []),
      ...stack.hooks.map(({ resource, hook, receivers }) =>
        notice("odd", [about(resource), ` waits for the hook ${hook}`, receivers.map((r) => `. ${r.host}: ${r.state}`)],
          button("Clear hook", `clear ${resource} ${hook}`, () => clearHook(place, resource, hook)))),
      ...stack.findings.map(({ resource, health, reason, differences }) =>
        notice(health in actions ? "odd" : "bad", [about(resource), ` ${health === "drifted" ? "has" : "is"} ${health}: ${reason}`], actions[health]?.(`mend ${resource}`, differences.length > 0))),
      ...stack.failing_sinks.map(({ host, state }) => notice("bad", `The event sink at ${host} fails: ${state}`)),
    ];
    const more = all.length - MOST_NOTICES;
    return [
      all.slice(0, MOST_NOTICES),
      more > 0 && notice("odd", `And ${more.toLocaleString()} more, marked in the graph.`),
      waits.length > 0 && notice("busy", `Waiting for ${waits.slice(0, 3).join(", ")}${waits.length > 3 ? ` and ${count(waits.length - 3, "other")}` : ""}`),
    ];
  }

  /** Events are cheap to ask for, and nearly every change has one. */
  async function hasChanged() {
    const news = await api("GET", ["events"], { query: { after: stack.after } });
    return news.after !== stack.after || news.stack.health !== stack.health || stack.health === "converging";
  }

  return {
    element: el("div", { class: "stack" }, heading, attention, tabs, Object.values(views).map((each) => each.element)),
    go(name, path) {
      [view, resource, stale] = [Object.hasOwn(VIEWS, name) ? name : "graph", path, true];
      for (const [key, each] of Object.entries(views)) each.element.hidden = key !== view;
      draw(tabs, view, () => Object.entries(VIEWS).map(([key, label]) =>
        el("a", { href: place.link(key), "data-key": key, "aria-current": key === view && "page" }, label)));
    },
    async refresh() {
      if (!stale && !(await hasChanged())) return views[view].tick?.();
      stale = false;
      try {
        stack = await api("GET");
        retitle(stack.name);
        drawHeading();
        draw(attention, [stack.status, stack.hooks, stack.findings, stack.waiting_for, stack.failing_sinks], notices);
        await views[view].show(stack, resource);
      } catch (error) {
        stale = true;
        throw error;
      }
    },
    close: () => views.graph.close(),
  };
}

function detailsView() {
  const element = el("div", { class: "card details" });
  const pairs = (map, errors = {}) => Object.keys(map).length
    ? table(null, Object.entries(map).map(([name, data]) =>
      [name, Object.hasOwn(errors, name) ? el("span", { class: "error" }, errors[name]) : value(data)]), { class: "pairs" })
    : el("p", { class: "faint" }, "None");
  return {
    element,
    show({ outputs, output_errors, parameters, id, cloud, created_at, description }) {
      draw(element, [outputs, output_errors, parameters, description], () => [
        section("Outputs", pairs(outputs, output_errors)),
        section("Parameters", pairs(parameters)),
        section("Stack", pairs({ id, cloud, created: moment(created_at), description })),
      ]);
    },
  };
}

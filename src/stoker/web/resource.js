// The panel about one resource.

import { clearHook, scale } from "./actions.js";
import { button, draw, el, lines, section, table, value } from "./dom.js";
import { badge, count, moment, reading } from "./words.js";

const LOG_LINES = 400, MOST_LINKS = 20;

export function resourceView(place, { choose }) {
  const [facts, rest, log] = [el("div"), el("div"), el("pre", { class: "log", tabindex: 0, "aria-label": "Boot log" })];
  const [logTitle, cut] = [el("span"), el("p", { class: "faint" })];
  const logPart = section(logTitle, cut, log);
  const onkeydown = (event) => event.key === "Escape" && choose();
  const element = el("aside", { class: "card resource scrolls", "aria-label": "Resource", hidden: true, onkeydown }, facts, logPart, rest);
  let shown, fetching, whole;

  function heading(path) {
    const close = el("button", { class: "quiet", "data-key": "close", "aria-label": "Close", onclick: () => choose() }, "✕");
    return el("div", { class: "title" }, el("h2", {}, path), close);
  }

  function build(found, hooks, maySignal) {
    const { resource, type, status, reason, id, size, metric, health, health_reason, links } = found;
    return [
      heading(resource),
      el("p", {}, badge(status), " ", badge(health)),
      el("div", { class: "reason" }, lines(health_reason || reason)),
      el("p", { class: "faint" }, type, id && el("br"), id),
      (metric || size !== null) && el("p", {}, metric ? reading(metric) : count(size, "member")),
      maySignal && el("div", { class: "buttons" },
        size !== null && button("Scale…", "scale", () => scale(place, resource)),
        hooks.map(({ hook }) => button(`Clear ${hook}`, hook, () => clearHook(place, resource, hook)))),
      drift(found),
      linksOf(links),
    ];
  }

  function linksOf(links) {
    const rows = links.slice(0, MOST_LINKS).map(({ resource, health }) =>
      [el("a", { href: place.link("graph", resource), "data-key": resource }, resource), badge(health)]);
    const more = links.length - rows.length;
    return rows.length > 0 && section("Links", table(null, rows), more > 0 && el("p", { class: "faint" }, `And ${count(more, "other")}.`));
  }

  function details({ properties, attributes, events }) {
    return [
      pairs("Properties", properties),
      pairs("Attributes", attributes),
      events.length > 0 && section("Last events", el("ol", { class: "events" }, events.toReversed().map((event) =>
        el("li", {}, el("span", { class: "faint" }, moment(event.time)), " ", el("span", { class: "status" }, event.status),
          event.reason && el("div", {}, lines(event.reason)))))),
    ];
  }

  async function tick() {
    const asked = shown;
    if (!asked?.has_log || fetching === asked.resource) return;
    fetching = asked.resource;
    const answer = place.api("GET", ["servers", asked.resource], { query: { log: true } });
    const text = await answer.then((server) => server.log || "The log is empty.", (error) => error.message);
    fetching = null;
    if (asked.resource !== shown?.resource) return;
    const all = text.trimEnd().split("\n"), tail = all.slice(whole ? 0 : -LOG_LINES).join("\n");
    const showAll = () => ((whole = true), tick());
    draw(cut, [all.length, whole], () => !whole && all.length > LOG_LINES &&
      [`The last ${LOG_LINES} of ${count(all.length, "line")}. `, button("Show all", "whole log", showAll)]);
    if (log.textContent === tail) return;
    const follows = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    log.textContent = tail;
    if (follows) log.scrollTop = log.scrollHeight;
  }

  return {
    element,
    tick,
    async show(path, stack) {
      const exists = stack.resources.some((each) => each.resource === path);
      let found = exists ? await place.api("GET", ["resources", path]).catch(unlessGone) : null;
      if (found?.resource !== shown?.resource) {
        [log.textContent, whole] = ["", false];
        draw(cut, null, () => null);
      }
      logTitle.textContent = log.ariaLabel = found && "deploy_stdout" in found.attributes ? "Output" : "Boot log";
      [shown, element.hidden, logPart.hidden] = [found, !path, !found?.has_log];
      const hooks = stack.hooks.filter((each) => each.resource === path);
      const maySignal = stack.allowed.includes("signal");
      found &&= { ...found, metric: found.metric && { ...found.metric, measured_at: null } }; // or each reading would draw it again
      draw(facts, [path, found, hooks, maySignal], () => (found ? build(found, hooks, maySignal) : path && [heading(path), el("p", {}, "The stack has no such resource now.")]));
      draw(rest, found && [found.properties, found.attributes, found.events], () => found && details(found));
      tick();
    },
  };
}

function unlessGone(error) {
  if (error.status !== 404) throw error;
  return null;
}

function drift({ finding, watched }) {
  const rows = (finding?.differences ?? []).map(({ property, wanted, actual }) =>
    [breakable(property), value(wanted), el("div", { class: "differs" }, value(actual))]);
  if (rows.length) return section("Drift", table(["", "Wanted", "Actual"], rows, { class: "pairs" }));
  return watched && !finding && section("Drift", el("p", { class: "faint" }, "None has been seen."));
}

/** What is empty is left out, since most of a type's properties are. */
function pairs(title, map) {
  const isEmpty = (data) => data === null || (typeof data === "object" && !Object.keys(data).length);
  const rows = Object.entries(map).filter(([, data]) => !isEmpty(data)).map(([name, data]) => [breakable(name), value(data)]);
  return rows.length > 0 && section(title, table(null, rows, { class: "pairs" }));
}

function breakable(name) {
  return name.split(/(?<=_)/).map((part) => [part, el("wbr")]);
}

// The panel about one resource.

import { clearHook, scale } from "./actions.js";
import { button, draw, el, section, table, value } from "./dom.js";
import { badge, moment } from "./words.js";

const LOG_LINES = 400;

export function resourceView(place, { choose }) {
  const [facts, rest, log] = [el("div"), el("div"), el("pre", { class: "log", tabindex: 0, "aria-label": "Boot log" })];
  const logPart = section("Boot log", log);
  const onkeydown = (event) => event.key === "Escape" && choose();
  const element = el("aside", { class: "card resource scrolls", "aria-label": "Resource", hidden: true, onkeydown }, facts, logPart, rest);
  let shown;

  function heading(path) {
    const close = el("button", { class: "quiet", "data-key": "close", "aria-label": "Close", onclick: () => choose() }, "✕");
    return el("div", { class: "title" }, el("h2", {}, path), close);
  }

  function build(found, hooks) {
    const { resource, type, status, reason, id, finding, size } = found;
    return [
      heading(resource),
      el("p", {}, badge(status), " ", finding && badge(finding.health)),
      (finding?.reason || reason) && el("p", {}, finding?.reason || reason),
      el("p", { class: "faint" }, type, id && el("br"), id),
      el("div", { class: "buttons" },
        size !== null && button("Scale…", "scale", () => scale(place, resource, size)),
        hooks.map(({ hook }) => button(`Clear ${hook}`, hook, () => clearHook(place, resource, hook)))),
      drift(found),
    ];
  }

  function details({ properties, attributes, events }) {
    return [
      pairs("Properties", properties),
      pairs("Attributes", attributes),
      events.length > 0 && section("Events", el("ol", { class: "events" }, events.toReversed().map((event) =>
        el("li", {}, el("span", { class: "faint" }, moment(event.time)), " ", el("span", { class: "status" }, event.status),
          event.reason && el("div", {}, event.reason))))),
    ];
  }

  async function tick() {
    const asked = shown;
    if (!asked?.has_log) return;
    const answer = place.api("GET", ["servers", asked.resource], { query: { log: true } });
    const text = await answer.then((server) => server.log || "The log is empty.", (error) => error.message);
    const tail = text.split("\n").slice(-LOG_LINES).join("\n");
    if (asked !== shown || log.textContent === tail) return;
    const follows = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    log.textContent = tail;
    if (follows) log.scrollTop = log.scrollHeight;
  }

  return {
    element,
    tick,
    async show(path, stack) {
      const exists = stack.resources.some((each) => each.resource === path);
      const found = exists ? await place.api("GET", ["resources", path]).catch(unlessGone) : null;
      if (found?.resource !== shown?.resource) log.textContent = "";
      [shown, element.hidden, logPart.hidden] = [found, !path, !found?.has_log];
      const hooks = stack.hooks.filter((each) => each.resource === path);
      draw(facts, [path, found, hooks], () => (found ? build(found, hooks) : path && [heading(path), el("p", {}, "The stack has no such resource now.")]));
      draw(rest, found, () => found && details(found));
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

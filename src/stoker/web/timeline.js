// An operation as bars in time, with what each waited for, and the background work that followed.

import { button, draw, el } from "./dom.js";
import { badge, count, duration, moment, moodOf } from "./words.js";

const PAGE = 200;

export function timelineView(place) {
  const element = el("div", { class: "timeline scrolls" });
  let most = PAGE;
  const about = (path) => path && el("a", { href: place.link("graph", path), "data-key": path }, path);

  function chooser({ operations, operation }) {
    const onchange = (event) => (location.hash = place.link("timeline", event.target.value));
    return el("select", { "aria-label": "Operation", "data-key": "operation", onchange }, operations.toReversed().map((each) =>
      el("option", { value: each.id, selected: each.id === operation.id }, `${each.action} at ${moment(each.started_at)}`)));
  }

  function bars({ operation, steps, now }) {
    const start = operation.started_at, end = Math.max(now, ...steps.slice(0, most).map((step) => step.ended_at ?? start));
    const share = (from, to) => ({ left: `${(100 * (from - start)) / (end - start)}%`, width: `${(100 * (to - from)) / (end - start)}%` });
    const row = (step) => {
      const until = step.ended_at ?? end;
      const why = [step.after && ["after ", about(step.after)], ...step.notes.map((note) => note.text)].filter(Boolean);
      return el("li", {},
        el("div", { class: "clipped" }, about(step.resource), " ", el("span", { class: "status" }, step.action)),
        el("div", { class: "track", role: "img", "aria-label": `${step.status}, begun after ${duration(step.started_at - start)}` },
          step.ready_at < step.started_at && el("span", { class: "waited", style: share(step.ready_at, step.started_at) }),
          el("span", { class: `bar ${moodOf(step.status)}`, style: share(step.started_at, until) })),
        el("div", { class: "number" }, duration(until - step.started_at)),
        el("div", { class: step.status === "FAILED" ? "error" : "faint" }, why.map((part, index) => [index ? "; " : "", part])));
    };
    if (!steps.length) return el("p", { class: "faint" }, "It changed no resource, or its events are no longer kept.");
    return [
      el("ol", { class: "bars" },
        el("li", { class: "faint", "aria-hidden": "true" }, el("div", {}, "Resource"),
          el("div", { class: "axis" }, [0, 0.5, 1].map((part) => el("span", {}, part ? duration((end - start) * part) : "0"))),
          el("div", { class: "number" }, "Took"), el("div", {}, "What it waited for, and notes")),
        steps.slice(0, most).map(row)),
      steps.length > most && button(`Show more of ${count(steps.length, "step")}`, "more", () => {
        most += 5 * PAGE;
        place.changed();
      }),
    ];
  }

  function change({ time, cause, steps }) {
    return el("li", {},
      el("span", { class: "faint" }, moment(time)),
      el("div", {}, el("div", { class: steps.length ? "cause" : "" }, steps.length ? `Because ${cause}` : cause),
        steps.slice(0, PAGE).map((step) => el("div", {}, about(step.resource), " ", badge(`${step.action}_${step.status}`), " ",
          el("span", { class: "faint" }, [step.ended_at && duration(step.ended_at - step.started_at), ...step.notes.map((n) => n.text)].filter(Boolean).join("; "))))));
  }

  return {
    element,
    async show(stack, operationId) {
      const found = await place.api("GET", ["timeline"], { query: operationId ? { operation: operationId } : {} });
      const { operation, background } = found;
      if (document.activeElement?.tagName === "SELECT" && !operation.ended_at) return; // it may be open
      draw(element, [found, most], () => [
        el("section", { class: "card" },
          el("div", { class: "title" }, el("h2", {}, "Operation"), badge(operation.status),
            el("span", { class: "faint clipped" }, duration(found.now - operation.started_at)), chooser(found)),
          bars(found)),
        el("section", { class: "card" }, el("h2", {}, "In the background since"),
          background.length
            ? el("ol", { class: "changes" }, background.toReversed().map(change))
            : el("p", { class: "faint" }, "Nothing has changed.")),
      ]);
    },
  };
}

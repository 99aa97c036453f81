// An operation as bars in time, with what each waited for, and the background work that followed.

import { button, draw, el, lines } from "./dom.js";
import { badge, count, duration, moment, moodOf } from "./words.js";

const PAGE = 200;

export function timelineView(place) {
  const onchange = (event) => (location.hash = place.link("timeline", event.target.value));
  const chooser = el("select", { "aria-label": "Operation", onchange });
  const [title, work, since] = [el("div", { class: "title" }), el("div"), el("div")];
  const element = el("div", { class: "timeline scrolls" },
    el("section", { class: "card" }, el("div", { class: "title" }, title, chooser), work),
    el("section", { class: "card" }, el("h2", {}, "In the background since"), since));
  const cut = (text) => el("p", { class: "error" }, text);
  let most = PAGE;
  const about = (path) => path && el("a", { href: place.link("graph", path), "data-key": path }, path);

  /** It is drawn apart from the steps, so that it stays open while they change. */
  function drawChooser({ operations, operation, earlier_operations }) {
    draw(chooser, [operations.map((each) => each.id), earlier_operations], () => [
      operations.toReversed().map((each) => el("option", { value: each.id }, `${each.action} at ${moment(each.started_at)}`)),
      earlier_operations > 0 && el("option", { disabled: true }, `and ${count(earlier_operations, "earlier operation")}`),
    ]);
    if (chooser.value !== operation.id) chooser.value = operation.id;
  }

  /** The first so many, and every one that has failed or is under way. */
  function listed(steps) {
    return steps.filter((step, index) => index < most || (step.status !== "COMPLETE" && (step.status === "FAILED" || index < 2 * most)));
  }

  function more(steps, key) {
    const hidden = steps.length - listed(steps).length;
    return hidden > 0 && button(`Show more: ${count(hidden, "step")} left out`, key, () => {
      most += 5 * PAGE;
      place.changed();
    });
  }

  function bars({ operation, steps, now }) {
    const start = operation.started_at, end = steps.reduce((last, step) => Math.max(last, step.ended_at ?? start), now);
    const share = (from, to) => ({ left: `${(100 * (from - start)) / (end - start)}%`, width: `${(100 * (to - from)) / (end - start)}%` });
    const row = (step) => {
      const until = step.ended_at ?? end;
      const why = [step.after && ["after ", about(step.after)], ...step.notes.map((note) => lines(note.text))].filter(Boolean);
      return el("li", {},
        el("div", {}, about(step.resource), " ", el("span", { class: "status" }, step.action)),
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
        listed(steps).map(row)),
      more(steps, "more"),
    ];
  }

  function change({ time, cause, steps }) {
    return el("li", {},
      el("span", { class: "faint" }, moment(time)),
      el("div", {}, el("div", { class: steps.length ? "cause" : "" }, steps.length ? `Because ${cause}` : lines(cause)),
        listed(steps).map((step) => el("div", {}, about(step.resource), " ", badge(`${step.action}_${step.status}`), " ",
          el("span", { class: "faint" }, [step.ended_at && duration(step.ended_at - step.started_at), ...step.notes.map((n) => n.text)].filter(Boolean).join("; ")))),
        more(steps, `more ${time}`)));
  }

  return {
    element,
    async show(stack, operationId) {
      const found = await place.api("GET", ["timeline"], { query: operationId ? { operation: operationId } : {} });
      const { operation, background } = found;
      const took = duration(found.now - operation.started_at);
      drawChooser(found);
      draw(title, [operation, took], () => [el("h2", {}, "Operation"), badge(operation.status), el("span", { class: "faint clipped" }, took)]);
      draw(work, [operation, found.steps, found.now, most], () => [
        operation.status !== "COMPLETE" && el("div", { class: "reason error" }, lines(operation.reason)),
        found.steps_cut && cut("It had so many events that its first steps are left out. stoker events prints all."),
        bars(found),
      ]);
      draw(since, [background, most], () => [
        background.length ? el("ol", { class: "changes" }, background.toReversed().map(change)) : el("p", { class: "faint" }, "Nothing has changed."),
        found.background_cut && cut("Earlier changes are left out. stoker events prints all."),
      ]);
    },
  };
}

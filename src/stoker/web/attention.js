// What needs attention in a stack, with the reason and what can be done about it.

import { clearHook, review } from "./actions.js";
import { button, draw, el, lines } from "./dom.js";
import { blamed, count, moodOf } from "./words.js";

const MOST_NOTICES = 4, MOST_NAMED = 3;

export function attentionView(place) {
  const element = el("ul", { class: "attention" });
  const about = (path) => el("a", { href: place.link("graph", path), "data-key": `about ${path}` }, path);
  const notice = (mood, text, action) => el("li", { class: mood }, el("div", {}, text), action);
  const history = () => el("a", { href: place.link("history"), "data-key": "history" }, "See what changed");

  function outcome({ status, reason }, failed) {
    if (status === "DELETE_COMPLETE") return notice("idle", "This stack has been deleted.");
    if (status === "ROLLBACK_COMPLETE") return notice("odd", "The last operation did not succeed, and was rolled back.", history());
    return status.endsWith("FAILED") && notice("bad", [failed.map((path) => [about(path), ": "]), lines(reason)], history());
  }

  function finding({ resource, health, reason, differences }, mayUpdate) {
    const offer = { held: ["Review and apply…", differences.length > 0], drifted: ["Review and repair…", true] }[health];
    return notice(moodOf(health), [about(resource), ` ${health === "drifted" ? "has" : "is"} ${health}: `, lines(reason)],
      offer && mayUpdate && button(offer[0], `mend ${resource}`, () => review(place, offer[1])));
  }

  function notices(stack, failed) {
    const hooked = stack.hooks.map((each) => `${each.resource} (the hook`);
    const waits = stack.waiting_for.filter((wait) => !hooked.some((start) => wait.startsWith(start)));
    const all = [
      outcome(stack, failed),
      ...stack.hooks.map(({ resource, hook, receivers }) =>
        notice("odd", [about(resource), ` waits for the hook ${hook}`, receivers.map((r) => `. ${r.host}: ${r.state}`)],
          stack.allowed.includes("signal") && button("Clear hook", `clear ${resource} ${hook}`, () => clearHook(place, resource, hook)))),
      ...stack.findings.map((each) => finding(each, stack.allowed.includes("update"))),
      ...stack.failing_sinks.map(({ host, state }) => notice("bad", `The event sink at ${host} fails: ${state}`)),
    ].filter(Boolean);
    const more = all.length - MOST_NOTICES, others = waits.length - MOST_NAMED;
    return [
      all.slice(0, MOST_NOTICES),
      more > 0 && notice("odd", `And ${more.toLocaleString()} more, marked in the graph.`),
      waits.length > 0 && notice("busy", `Waiting for ${waits.slice(0, MOST_NAMED).join(", ")}${others > 0 ? ` and ${count(others, "other")}` : ""}`),
    ];
  }

  return {
    element,
    show(stack) {
      const { status, reason, hooks, findings, waiting_for, failing_sinks, allowed } = stack, failed = culprits(stack);
      draw(element, [status, reason, failed, hooks, findings, waiting_for, failing_sinks, allowed], () => notices(stack, failed));
    },
  };
}

/** A time-out or a cancel blames none, so then it is the innermost of those that have failed. */
function culprits(stack) {
  const failed = stack.resources.filter((each) => each.status.endsWith("FAILED")), holders = new Set(failed.map((each) => each.within));
  const found = blamed(stack).length ? blamed(stack) : failed.filter((each) => !holders.has(each.resource));
  return found.slice(0, MOST_NAMED).map((each) => each.resource);
}

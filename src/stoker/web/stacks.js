// The list of a project's stacks.

import { call, link } from "./api.js";
import { draw, el, table } from "./dom.js";
import { badge, count, matches, moment } from "./words.js";

const MOST_ROWS = 300;

export function stacksPage(project) {
  let stacks = [];
  const list = el("div", { class: "card" });
  const filter = el("input", { type: "search", placeholder: "Filter by name, health or status", "aria-label": "Filter", oninput: render });
  const kept = `filter of ${project}`;
  filter.value = sessionStorage.getItem(kept) ?? "";

  function row(stack) {
    const failed = stack.status.endsWith("FAILED");
    const [first, ...others] = stack.degraded;
    return [
      el("a", { href: link(project, stack.id), "data-key": stack.id }, stack.name),
      [badge(stack.health), first && el("div", { class: "faint brief" }, `${first.resource}: ${first.reason}`),
        others.length > 0 && el("div", { class: "faint" }, `and ${count(others.length, "other")}`)],
      [el("span", { class: "status" }, stack.status), failed && el("div", { class: "faint brief", title: stack.reason }, stack.reason)],
      moment(stack.updated_at ?? stack.created_at),
    ];
  }

  function render() {
    sessionStorage.setItem(kept, filter.value);
    const found = stacks.filter((stack) => matches(`${stack.name} ${stack.health} ${stack.status}`, filter.value));
    draw(list, [found, stacks.length], () => {
      if (!stacks.length) return el("p", {}, "There are no stacks yet. Make one with ", el("code", {}, "stoker up NAME TEMPLATE"), ".");
      if (!found.length) return el("p", {}, "No stack matches.");
      return [
        table(["Stack", "Health", "Last operation", "Changed"], found.slice(0, MOST_ROWS).map(row)),
        found.length > MOST_ROWS && el("p", { class: "faint" }, `Filter to see ${count(found.length - MOST_ROWS, "other")}.`),
      ];
    });
  }

  return {
    element: el("div", { class: "stacks" }, el("div", { class: "title" }, el("h1", {}, "Stacks"), filter), list),
    async refresh() {
      ({ stacks } = await call("GET", ["projects", project, "stacks"]));
      render();
    },
  };
}

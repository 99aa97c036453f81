// The resources as a tree, worked by the arrow keys.

import { draw, el } from "./dom.js";
import { SIGNS, count, matches } from "./words.js";

const MOST_ROWS = 2000;

export function treeView({ opened, choose, fold }) {
  let resources = new Map(), chosen, rows = [];
  const list = el("div", { role: "tree", "aria-label": "Resources", onkeydown });
  const rest = el("p", { class: "faint" });
  const filter = el("input", { type: "search", placeholder: "Find a resource", "aria-label": "Find a resource", oninput: render,
    onkeydown: (event) => event.key === "Enter" && rows.length > 0 && choose(best().resource) });

  function best() {
    return rows.find((each) => each.resource === filter.value.trim()) ?? rows[0];
  }

  function visible(siblings, level) {
    return siblings.flatMap((each) => [{ ...each, level }, ...(opened.has(each.resource) ? visible(each.children, level + 1) : [])]);
  }

  function render() {
    const text = filter.value.trim(), every = [...resources.values()];
    const all = text
      ? every.filter((each) => matches(`${each.resource} ${each.type} ${each.status} ${each.word}`, text))
        .map((each) => ({ ...each, level: 1, name: each.resource, children: [] }))
      : visible(every.filter((each) => !each.within), 1);
    rows = all.slice(0, MOST_ROWS);
    rest.textContent = all.length > rows.length ? `Search to see ${count(all.length - rows.length, "other")}.` : all.length ? "" : "None";
    const entry = rows.find((each) => each.resource === chosen) ?? rows[0];
    const data = rows.map((each) => [each.name, each.mood, each.word, each.children.length, opened.has(each.resource)]);
    draw(list, [data, chosen], () => rows.map((each) => row(each, each === entry)));
  }

  function row({ resource, name, level, children, mood, word }, isEntry) {
    const open = opened.has(resource);
    const onclick = (event) => {
      event.stopPropagation();
      fold(resource, !open);
    };
    return el("div", {
      role: "treeitem", "data-key": resource, tabindex: isEntry ? 0 : -1, title: word, "aria-label": `${name}, ${word}`,
      "aria-level": level, "aria-selected": String(resource === chosen), "aria-expanded": children.length ? String(open) : null,
      style: { paddingLeft: `${level * 14 - 10}px` }, onclick: () => choose(resource),
    },
    el("span", children.length ? { class: "fold", onclick } : { class: "fold" }, children.length ? (open ? "▾" : "▸") : ""),
    el("span", { class: `sign ${mood}` }, SIGNS[mood]),
    el("span", { class: "name" }, name),
    children.length > 0 && el("span", { class: "faint" }, String(children.length)));
  }

  function onkeydown(event) {
    const index = rows.findIndex((each) => each.resource === event.target.dataset.key), here = rows[index];
    if (!here) return;
    const focus = (to) => list.children[Math.max(0, Math.min(rows.length - 1, to))].focus();
    const open = here.children.length > 0 && opened.has(here.resource);
    const outer = rows.findIndex((each) => each.resource === here.within);
    const act = {
      ArrowDown: () => focus(index + 1),
      ArrowUp: () => focus(index - 1),
      Home: () => focus(0),
      End: () => focus(rows.length),
      ArrowRight: () => (open ? focus(index + 1) : here.children.length && fold(here.resource, true)),
      ArrowLeft: () => (open ? fold(here.resource, false) : outer >= 0 && focus(outer)),
      Enter: () => choose(here.resource),
      " ": () => choose(here.resource),
      Escape: () => choose(),
    }[event.key];
    if (act) event.preventDefault();
    act?.();
  }

  return {
    element: el("div", { class: "card tree" }, filter, el("div", { class: "scrolls" }, list, rest)),
    show(...given) {
      [resources, chosen] = given;
      render();
    },
  };
}

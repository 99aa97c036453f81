// Statuses, times and counts, as people read them.

import { el } from "./dom.js";

const MOODS = {
  converged: "good", converging: "busy", paused: "idle", deleted: "idle",
  held: "odd", drifted: "odd", degraded: "bad", contested: "bad", failing: "bad",
};
export const WORST_FIRST = ["bad", "odd", "busy", "idle", "good"];
export const SIGNS = { good: "✓", busy: "…", idle: "○", odd: "!", bad: "✕" };

export function moodOf(word) {
  if (Object.hasOwn(MOODS, word)) return MOODS[word];
  if (word.endsWith("FAILED")) return "bad";
  if (word.endsWith("PROGRESS")) return "busy";
  return word.startsWith("INIT") || word.endsWith("SUPERSEDED") ? "idle" : "good";
}

export function badge(word) {
  return el("span", { class: `badge ${moodOf(word)}` }, word);
}

export function moment(time) {
  const date = new Date(typeof time === "number" ? time * 1000 : time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? date.toLocaleTimeString() : date.toLocaleString();
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** A deleted stack has nothing left to be converged. */
export function healthOf(stack) {
  return stack.status === "DELETE_COMPLETE" ? "deleted" : stack.health;
}

/** The resources that a failed stack's reason names, in Heat's way: "resources.outer.resources.inner: ...". */
export function blamed({ status, reason, resources }) {
  if (!status.endsWith("FAILED")) return [];
  const named = new Map();
  for (const { resource, within } of resources) {
    named.set(resource, within ? `${named.get(within)}.resources.${resource.slice(within.length + 1)}` : `resources.${resource}`);
  }
  return resources.filter(({ resource }) => reason.includes(` ${named.get(resource)}: `));
}

/** An autoscaler's reading, beside the size that it leads to. */
export function reading({ size, needs, reason }) {
  const differs = needs !== null && size !== null && needs !== size;
  return [size !== null && count(size, "member"), reason + (differs ? `, which needs ${needs.toLocaleString()}` : "")].filter(Boolean).join(" · ");
}

/** Whether a text has each word of a search. */
export function matches(text, search) {
  return search.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

/** Each name within `most` characters. One that starts as another does keeps the part where they differ. */
export function shortened(names, most) {
  const sorted = names.toSorted();
  const common = (one, other = "") => [...Array(one.length + 1).keys()].find((at) => at === one.length || one[at] !== other[at]);
  return new Map(sorted.map((name, index) => {
    const at = Math.max(common(name, sorted[index - 1]), common(name, sorted[index + 1]));
    if (name.length <= most) return [name, name];
    if (at < most - 3) return [name, `${name.slice(0, most - 1)}…`];
    const room = most - 7, start = Math.min(at - 4, name.length - room);
    return [name, `${name.slice(0, 5)}…${name.slice(start, start + room)}${start + room < name.length ? "…" : ""}`];
  }));
}

export function shortType(type) {
  return type.split("/").pop().replace(/^(OS|Stoker)::/, "");
}

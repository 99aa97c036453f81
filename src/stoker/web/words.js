// Statuses, times and counts, as people read them.

import { el } from "./dom.js";

const MOODS = {
  converged: "good", converging: "busy", paused: "idle",
  held: "odd", drifted: "odd", degraded: "bad", contested: "bad", failing: "bad",
};
export const WORST_FIRST = ["bad", "odd", "busy", "idle", "good"];
export const SIGNS = { good: "✓", busy: "…", idle: "○", odd: "!", bad: "✕" };

export function moodOf(word) {
  if (Object.hasOwn(MOODS, word)) return MOODS[word];
  if (word.endsWith("FAILED")) return "bad";
  if (word.endsWith("PROGRESS")) return "busy";
  return word.startsWith("INIT") || word === "SUPERSEDED" ? "idle" : "good";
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

export function shortType(type) {
  return type.split("/").pop().replace(/^(OS|Stoker)::/, "");
}

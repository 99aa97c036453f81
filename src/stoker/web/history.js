// A stack's revisions, what the chosen one changed, and going back to it.

import { revert } from "./actions.js";
import { button, draw, el, lines, section, table, value } from "./dom.js";
import { badge, count, moment } from "./words.js";

const MOST_LINES = 2000;
const MARKS = { "+": "good", "-": "bad", "@": "idle" };

export function historyView(place) {
  const [list, detail] = [el("ol", { class: "card revisions scrolls", "aria-label": "Revisions" }), el("div", { class: "card revision scrolls" })];

  function entry({ revision, status, created_at, user, summary, current, rolled_back }, chosen) {
    return el("li", {}, el("a", { href: place.link("history", revision), "data-key": revision, "aria-current": revision === chosen && "true" },
      el("div", {}, el("strong", {}, `Revision ${revision}`), " ", badge(status), " ",
        current && el("span", { class: "badge idle" }, "current"), rolled_back && el("span", { class: "badge odd" }, "rolled back")),
      el("div", { class: "brief" }, summary),
      el("div", { class: "faint" }, [moment(created_at), user].filter(Boolean).join(" · "))));
  }

  function file({ name, change, diff }) {
    const all = diff.trimEnd().split("\n"), more = all.length - MOST_LINES;
    return el("section", {}, el("h4", {}, name, " ", el("span", { class: "faint" }, change)),
      diff ? el("pre", { class: "diff" }, all.slice(0, MOST_LINES).map((line) => el("div", { class: MARKS[line[0]] }, line || " ")))
        : el("p", { class: "faint" }, "Only what is masked differs."),
      more > 0 && el("p", { class: "error" }, `${count(more, "more line")} are left out. stoker diff prints all.`));
  }

  function differences({ refusal, from, parameters, files }) {
    if (refusal) return el("p", { class: "error" }, refusal);
    const rows = parameters.map(({ name, change, before, after }) =>
      [name, [change !== "added" && value(before), change === "changed" ? " → " : ` ${change} `, change !== "removed" && value(after)]]);
    return [
      el("p", { class: "faint" }, from === null ? "No earlier revision is kept." : `${rows.length || files.length ? "What differs" : "Nothing differs"} from revision ${from}.`),
      rows.length > 0 && section("Parameters", table(null, rows, { class: "pairs" })),
      files.length > 0 && section("Files", files.map(file)),
    ];
  }

  return {
    element: el("div", { class: "history" }, list, detail),
    async show(stack, number) {
      const { revisions, last_good } = await place.api("GET", ["history"]);
      const chosen = number ? revisions.find((each) => String(each.revision) === number) : revisions.at(-1);
      draw(list, [revisions, chosen?.revision], () => revisions.toReversed().map((each) => entry(each, chosen?.revision)));
      if (!chosen) return draw(detail, null, () => el("p", {}, "There is no such revision, or it is no longer kept."));
      const found = await place.api("GET", ["diff"], { query: { new: chosen.revision } }).catch(asRefusal);
      const target = chosen.current ? last_good : chosen.revision;
      const offers = stack.allowed.includes("update") && stack.status !== "DELETE_COMPLETE" && target !== null && !(chosen.current && target === chosen.revision);
      draw(detail, [chosen, found, offers, target], () => [
        el("div", { class: "title" }, el("h2", {}, `Revision ${chosen.revision}`),
          offers && button(`Revert to revision ${target}…`, "revert", () => revert(place, target))),
        !chosen.status.endsWith("COMPLETE") && el("div", { class: "reason error" }, lines(chosen.reason)),
        differences(found),
      ]);
    },
  };
}

function asRefusal(error) {
  if (![400, 403, 404].includes(error.status)) throw error;
  return { refusal: error.message };
}

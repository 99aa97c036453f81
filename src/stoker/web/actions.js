// What the user can do to a stack. Whatever may destroy something asks first.

import { button, el, table, value } from "./dom.js";
import { count } from "./words.js";

const MOST_CHANGES = 300;

/** `confirm` is {label, act, harmful}. The dialog stays open, with the reason, if `act` fails. */
function dialog(title, content, confirm) {
  const error = el("p", { class: "error", role: "alert" });
  const submit = confirm && el("button", { class: confirm.harmful ? "danger" : "primary" }, confirm.label);
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    await confirm.act().then(() => box.close(), (refusal) => (error.textContent = refusal.message));
    submit.disabled = false;
  }
  const box = el("dialog", { "aria-label": title, onclose: () => box.remove() },
    el("form", { onsubmit, oninput: () => (error.textContent = "") }, el("h2", {}, title), content, error,
      el("div", { class: "buttons" }, button(confirm ? "Cancel" : "Close", "cancel", () => box.close()), submit)));
  document.body.append(box);
  box.showModal();
}

function complain(error) {
  dialog("That did not work", el("p", {}, error.message));
}

export function setPaused({ api, changed }, paused) {
  api("POST", [paused ? "pause" : "resume"]).then(changed, complain);
}

export function clearHook({ api, changed }, resource, hook) {
  api("POST", ["resources", resource, "signal"], { body: { unset_hook: hook } }).then(changed, complain);
}

export function scale({ api, changed }, group, now) {
  const effect = el("p", { class: "faint", "aria-live": "polite" }, `It has ${count(now, "member")}.`);
  const oninput = () => {
    const more = size.valueAsNumber - now;
    effect.className = more < 0 ? "error" : "faint";
    effect.textContent = more ? `${count(Math.abs(more), "member")} will be ${more < 0 ? "deleted" : "added"}.` : `It has ${count(now, "member")}.`;
  };
  const size = el("input", { type: "number", min: 0, value: now, required: true, oninput });
  const act = () => api("POST", ["resources", group, "scale"], { body: { size: size.valueAsNumber } }).then(changed);
  dialog(`Scale ${group}`, [el("label", {}, "Size", size), effect], { label: "Scale", act });
  size.select();
}

/** Show what an update to the stack's own template would do, and then make exactly that update. It resizes no group. */
export async function review({ api, changed }, repair) {
  const body = { existing: true, repair, keep_sizes: true };
  const plan = await api("POST", ["plan"], { body }).catch(complain);
  if (!plan) return;
  if (!plan.changes.length && !plan.outputs.length) return dialog("Plan", el("p", {}, "An update would change nothing."));
  const harmed = plan.changes.filter((change) => change.destroys).length;
  const row = ({ resource, action, certain, causes, reason, destroys, deletes_first, properties }) => [
    resource,
    el("span", { class: `badge ${destroys ? "bad" : "busy"}` }, certain ? action : `may ${action}`),
    [reason, deletes_first && el("div", {}, "The old one is deleted first."),
      causes.map(({ property, before, after }) => el("div", {}, `${property}: `, value(before), " → ", value(after))),
      Object.entries(properties).map(([name, given]) => el("div", {}, `${name}: `, value(given)))],
  ];
  const outputRow = ({ output, action, certain, before, after }) => [
    `outputs.${output}`, el("span", { class: "badge busy" }, certain ? action : `may ${action}`), [value(before), " → ", value(after)],
  ];
  const rows = [...plan.changes.slice(0, MOST_CHANGES).map(row), ...plan.outputs.map(outputRow)];
  const unlisted = plan.changes.length - MOST_CHANGES;
  const replaced = (certain) => plan.changes.filter((change) => change.action === "replace" && change.certain === certain).length;
  const act = () => api("PUT", [], { body: { ...body, after_operation: plan.stack.operation, plan_digest: plan.digest } }).then(changed);
  dialog("Plan", [
    plan.diagnostics.filter(({ kind }) => kind === "room").map(({ message, hint }) => el("p", { class: "error" }, `Warning: ${[message, hint].filter(Boolean).join(": ")}.`)),
    el("div", { class: "scrolls" }, table(["Resource", "Action", "Why"], rows)),
    unlisted > 0 && el("p", { class: "error" }, `${count(unlisted, "change")} not listed here. stoker plan lists all.`),
    replaced(false) > 0 && el("p", { class: "faint" }, `${replaced(true).toLocaleString()} to replace, ${replaced(false).toLocaleString()} may replace.`),
    el("p", { class: "faint" }, `${plan.changes.length.toLocaleString()} to change, ${plan.unchanged.toLocaleString()} unchanged.`),
    harmed > 0 && el("p", { class: "error" }, `This may destroy or interrupt ${count(harmed, "resource")}.`),
  ], { label: "Apply", act, harmful: harmed > 0 });
}

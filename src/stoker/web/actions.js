// What the user can do to a stack. Whatever may destroy something asks first.

import { button, el, lines, table, value } from "./dom.js";
import { count } from "./words.js";

const MOST_CHANGES = 300;

/** `confirm` is {label, act, harmful}. The dialog stays open, with the reason, if `act` fails. */
function dialog(title, content, confirm) {
  const error = el("p", { class: "error", role: "alert" });
  const submit = confirm && el("button", { class: confirm.harmful ? "danger" : "primary" }, confirm.label);
  // The second click of a double one may land here, on a dialog that has not been read.
  const onclick = (event) => event.detail > 1 && event.target === submit && event.preventDefault();
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    await confirm.act().then(() => box.close(), (refusal) => (error.textContent = refusal.message));
    submit.disabled = false;
  }
  const box = el("dialog", { "aria-label": title, onclose: () => box.remove() },
    el("form", { onsubmit, onclick, oninput: () => (error.textContent = "") }, el("h2", {}, title), content, error,
      el("div", { class: "buttons" }, button(confirm ? "Cancel" : "Close", "cancel", () => box.close()), submit)));
  document.body.append(box);
  box.showModal();
}

function complain(error) {
  dialog("That did not work", el("p", {}, lines(error.message)));
}

export function setPaused({ api, changed }, paused) {
  return api("POST", [paused ? "pause" : "resume"]).then(changed, complain);
}

export function clearHook({ api, changed }, resource, hook) {
  return api("POST", ["resources", resource, "signal"], { body: { unset_hook: hook } }).then(changed, complain);
}

/** The server refuses it if the size is no longer the one that the dialog counted from. */
export async function scale({ api, changed }, group) {
  const read = () => api("GET", ["resources", group]);
  let known = await read().catch(complain);
  if (!known) return;
  const effect = el("p", { "aria-live": "polite" });
  function preview() {
    const { size: now, min_size: least, max_size: most } = known, more = size.valueAsNumber - now;
    const outside = size.value !== "" && !size.validity.valid;
    effect.className = outside || more < 0 ? "error" : "faint";
    if (outside) effect.textContent = `The size must be a whole number, ${most === null ? `${least} or more` : `from ${least} to ${most}`}.`;
    else effect.textContent = `It has ${count(now, "member")}.${more ? ` ${count(Math.abs(more), "member")} will be ${more < 0 ? "deleted" : "added"}.` : ""}`;
  }
  async function act() {
    try {
      changed(await api("POST", ["resources", group, "scale"], { body: { size: size.valueAsNumber, from_size: known.size } }));
    } catch (refusal) {
      known = await read().catch(() => known);
      preview();
      throw refusal;
    }
  }
  const size = el("input", { type: "number", min: known.min_size, max: known.max_size, value: known.size, required: true, oninput: preview });
  const follows = known.metric && el("p", { class: "faint" }, `${known.metric.autoscaler} will go on resizing it.`);
  dialog(`Scale ${group}`, [el("label", {}, "Size", size), effect, follows], { label: "Scale", act });
  preview();
  size.select();
}

/** Show what an update to the stack's own template would do, and then make exactly that update. It resizes no group. */
export function review({ api, changed }, repair) {
  const body = { existing: true, repair, keep_sizes: true };
  const apply = (tie) => api("PUT", [], { body: { ...body, ...tie } }).then(changed);
  const show = (plan) => plan.changes.length || plan.outputs.length
    ? showPlan("Plan", plan, "Apply", apply)
    : dialog("Plan", el("p", {}, "An update would change nothing."));
  return api("POST", ["plan"], { body }).then(show, complain);
}

/** The same, for the files and parameters of an earlier revision. */
export function revert({ api, changed }, revision) {
  const body = { revision, keep_sizes: true };
  const apply = (tie) => api("POST", ["revert"], { body: { ...body, ...tie } }).then(changed);
  return api("POST", ["plan-revert"], { body }).then((plan) => showPlan(`Revert to revision ${revision}`, plan, "Revert", apply), complain);
}

function showPlan(title, plan, label, apply) {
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
  const rows = [...plan.changes.toSorted((a, b) => b.destroys - a.destroys).slice(0, MOST_CHANGES).map(row), ...plan.outputs.map(outputRow)];
  const unlisted = plan.changes.length - MOST_CHANGES;
  const replaced = (certain) => plan.changes.filter((change) => change.action === "replace" && change.certain === certain).length;
  const act = () => apply({ after_operation: plan.stack.operation, plan_digest: plan.digest });
  dialog(title, [
    plan.diagnostics.filter(({ severity }) => severity === "warning").map(({ message, hint }) => el("p", { class: "error" }, `Warning: ${[message, hint].filter(Boolean).join(": ")}.`)),
    rows.length > 0 && el("div", { class: "scrolls" }, table(["Resource", "Action", "Why"], rows)),
    unlisted > 0 && el("p", { class: "error" }, `${count(unlisted, "change")} not listed here. stoker plan lists all.`),
    replaced(false) > 0 && el("p", { class: "faint" }, `${replaced(true).toLocaleString()} to replace, ${replaced(false).toLocaleString()} may replace.`),
    el("p", { class: "faint" }, `${plan.changes.length.toLocaleString()} to change, ${plan.unchanged.toLocaleString()} unchanged.`),
    harmed > 0 && el("p", { class: "error" }, `This may destroy or interrupt ${count(harmed, "resource")}.`),
  ], { label, act, harmful: harmed > 0 });
}

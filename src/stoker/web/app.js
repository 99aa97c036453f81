// Which page the address names, and keeping it current. A page is {element, refresh, go, close}.

import { Refused, call, link, signIn } from "./api.js";
import { draw, el } from "./dom.js";
import { stackPage } from "./stack.js";
import { stacksPage } from "./stacks.js";
import { startTheme } from "./theme.js";
import { moment } from "./words.js";

const PAUSE = 1000, PATIENCE = 4000;
const [main, trail, trouble, home] = ["page", "trail", "trouble", "home"].map((id) => document.getElementById(id));
let page, shown, timer, refreshing, again, heardAt, badTicket;

function address() {
  try {
    return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

function show(next, key) {
  page?.close?.();
  [page, shown] = [next, key];
  main.replaceChildren(page.element);
}

function route() {
  const [project = "default", stack, ...rest] = address();
  const key = JSON.stringify([project, stack]);
  const retitle = (name) => {
    document.title = `${name ?? project} · Stoker`;
    draw(trail, [project, name], () => [el("a", { href: link(project) }, project), name && el("span", {}, name)]);
  };
  if (key !== shown) {
    home.href = link(project);
    retitle();
    show(stack ? stackPage(project, stack, retitle, refresh) : stacksPage(project), key);
  }
  page.go?.(...rest);
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  if (refreshing) return void (again = true);
  [refreshing, again] = [true, false];
  const asked = page, late = setTimeout(() => setTrouble("The server does not answer."), PATIENCE);
  try {
    if (!document.hidden) await asked.refresh?.();
    if (!document.hidden) heardAt = Date.now() / 1000;
    setTrouble("");
  } catch (error) {
    if (!(error instanceof Refused)) console.error(error);
    if (asked !== page) again = true;
    else if (error.status === 401) show(signInPage());
    else if (error.status === 404 || error.status === 403) show(notice(error.message));
    else setTrouble(error.message);
  }
  clearTimeout(late);
  refreshing = false;
  timer = setTimeout(refresh, again ? 0 : PAUSE);
}

/** What is shown is greyed while it may be out of date. */
function setTrouble(text) {
  trouble.textContent = text && `${text} Trying again.${heardAt ? ` This is how things were at ${moment(heardAt)}.` : ""}`;
  main.classList.toggle("outdated", Boolean(text));
}

function notice(text) {
  return { element: el("div", { class: "notice" }, el("h1", {}, text), el("a", { href: home.href }, "All stacks")) };
}

function signInPage() {
  const token = el("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim());
    badTicket = null;
    route();
  };
  const why = badTicket ?? (sessionStorage.getItem("token") && "The server refuses that token.");
  queueMicrotask(() => token.focus());
  return {
    element: el("form", { class: "notice", onsubmit },
      el("h1", {}, "Sign in"),
      why && el("p", { class: "error", role: "alert" }, why),
      el("p", {}, "Run ", el("code", {}, "stoker ui"), " for a link that signs you in, or paste a token of the API."),
      el("label", {}, "Token", token),
      el("button", { class: "primary" }, "Sign in")),
  };
}

/** `stoker ui` puts a ticket in the address, which is good for one use. */
async function redeem() {
  const [, place, ticket] = location.hash.match(/^(.*)\?ticket=([\w-]+)$/) ?? [];
  if (!ticket) return;
  history.replaceState(null, "", place);
  badTicket = await call("POST", ["sessions"], { body: { ticket } }).then(({ token }) => signIn(token), (error) => error.message);
  shown = null;
}

const start = () => redeem().then(route);
startTheme(document.getElementById("theme"));
addEventListener("hashchange", start);
document.addEventListener("visibilitychange", refresh);
start();

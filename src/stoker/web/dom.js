// Building the page. Text is only ever added as text nodes, so a template cannot add markup.

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

const drawn = new WeakMap();

/** Fill an element, unless it shows this data already. The focus stays on what has its key. */
export function draw(element, data, build) {
  const text = JSON.stringify(data);
  if (drawn.get(element) === text) return;
  drawn.set(element, text);
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const fresh = document.createDocumentFragment();
  for (const child of present([build()])) fresh.append(child);
  element.replaceChildren(fresh);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function table(headings, rows, attributes = {}) {
  const head = headings && el("thead", {}, el("tr", {}, headings.map((h) => el("th", { scope: "col" }, h))));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell))));
  return el("table", attributes, head, el("tbody", {}, body));
}

export function section(title, ...content) {
  return el("section", {}, el("h3", {}, title), content);
}

/** It acts once: neither on the second click of a double one, nor while its last act is under way. */
export function button(label, key, act, style = "") {
  let acting = false;
  async function onclick(event) {
    if (acting || event.detail > 1) return;
    acting = true;
    try {
      await act();
    } finally {
      acting = false;
    }
  }
  return el("button", { type: "button", "data-key": key, class: style, onclick }, label);
}

/** Text that may have many lines, such as a reason that quotes a log. */
export function lines(text) {
  const [first, ...rest] = text.trimEnd().split("\n");
  return [first, rest.length > 0 && el("pre", { class: "log", tabindex: 0 }, rest.join("\n"))];
}

export function value(data) {
  if (data == null || data === "") return el("span", { class: "faint" }, data === "" ? "empty" : "none");
  const short = typeof data === "string" ? data : JSON.stringify(data);
  const text = typeof data === "string" || short.length < 40 ? short : JSON.stringify(data, null, 2);
  if (text.split("\n").length <= 8 && text.length < 500) return el("code", {}, text);
  return el("details", {}, el("summary", { class: "clipped" }, short.slice(0, 200)), el("code", {}, text));
}

// The server's API. The token is sent in a header, never a cookie, so no other site can use it.

const ROOT = new URL("../stoker/v1/", document.baseURI);
const LONGEST_READ = 30_000;

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function signIn(token) {
  sessionStorage.setItem("token", token);
}

/** An integer above 2^53 keeps its digits, which JSON.stringify writes again. */
function exactly(key, value, { source } = {}) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) && source ? JSON.rawJSON(source) : value;
}

export async function call(method, steps, { body, query = {} } = {}) {
  // A browser would resolve these, and the request would be about another thing.
  if (steps.some((step) => /^\.\.?$/.test(step))) throw new Refused(400, "This name cannot be put in a URL.");
  const url = new URL(steps.map(encodeURIComponent).join("/"), ROOT);
  url.search = new URLSearchParams(query);
  const headers = { "X-Auth-Token": sessionStorage.getItem("token") ?? "", "Content-Type": "application/json" };
  const signal = method === "GET" ? AbortSignal.timeout(LONGEST_READ) : null;
  let response, text, answer;
  try {
    response = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" });
    text = await response.text();
  } catch {
    throw new Refused(0, "The server does not answer.");
  }
  try {
    answer = JSON.parse(text, /\d{16}/.test(text) ? exactly : undefined);
  } catch {
    throw new Refused(response.ok ? 0 : response.status, `The server answered ${response.status}, and not as Stoker.`);
  }
  if (response.ok) return answer;
  throw new Refused(response.status, answer?.error?.message ?? `The server answered ${response.status}.`);
}

export function stackApi(project, id) {
  return (method, steps = [], more = {}) => call(method, ["projects", project, "stacks", id, ...steps], more);
}

export function link(...steps) {
  return `#/${steps.map(encodeURIComponent).join("/")}`;
}

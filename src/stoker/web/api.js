// The server's API. The token is sent in a header, never a cookie, so no other site can use it.

const ROOT = new URL("../stoker/v1/", document.baseURI);

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function signIn(token) {
  sessionStorage.setItem("token", token);
}

export async function call(method, steps, { body, query = {} } = {}) {
  // A browser would resolve these, and the request would be about another thing.
  if (steps.some((step) => /^\.\.?$/.test(step))) throw new Refused(400, "This name cannot be put in a URL.");
  const url = new URL(steps.map(encodeURIComponent).join("/"), ROOT);
  url.search = new URLSearchParams(query);
  const headers = { "X-Auth-Token": sessionStorage.getItem("token") ?? "", "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(url, { method, headers, body: body && JSON.stringify(body), cache: "no-store" });
  } catch {
    throw new Refused(0, "The server does not answer.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw new Refused(response.status, answer?.error?.message ?? `The server answered ${response.status}.`);
}

export function stackApi(project, id) {
  return (method, steps = [], more = {}) => call(method, ["projects", project, "stacks", id, ...steps], more);
}

export function link(...steps) {
  return `#/${steps.map(encodeURIComponent).join("/")}`;
}

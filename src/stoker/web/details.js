// A stack's outputs and parameters, with what its template says of them.

import { draw, el, section, table, value } from "./dom.js";
import { moment } from "./words.js";

export function detailsView(place) {
  const element = el("div", { class: "card details" });

  function pairs(map, descriptions = {}, errors = {}) {
    const rows = Object.entries(map).map(([name, data]) => [name, [
      Object.hasOwn(errors, name) ? el("span", { class: "error" }, errors[name]) : value(data),
      Object.hasOwn(descriptions, name) && el("div", { class: "faint" }, descriptions[name]),
    ]]);
    return rows.length ? table(null, rows, { class: "pairs" }) : el("p", { class: "faint" }, "None");
  }

  return {
    element,
    async show({ outputs, output_errors, parameters, id, cloud, created_at, description }) {
      const said = await place.api("GET", ["descriptions"]).catch(unlessWithheld);
      draw(element, [outputs, output_errors, parameters, description, said], () => [
        section("Outputs", pairs(outputs, said.outputs, output_errors)),
        section("Parameters", pairs(parameters, said.parameters)),
        section("Stack", pairs({ id, cloud, created: moment(created_at), description })),
      ]);
    },
  };
}

/** The operator's policy may keep templates from this user, and a deleted stack's may be gone. */
function unlessWithheld(error) {
  if (error.status !== 403 && error.status !== 404) throw error;
  return {};
}

// The abilities' figures in Tune: a row for each, with those that the edits change first.

import { byId, element } from "./dom.js";
import { brief } from "./numbers.js";
import { spelled } from "./tones.js";

const COLUMNS = [
  ["distance", "Far, UU"],
  ["height", "High, UU"],
  ["time to take effect", "Cast, s"],
  ["time until at rest", "Rest, s"],
  ["time to recover", "Again, s"],
];

/** An ability's figure is named as in "dash: distance". */
export const isOfAbility = ({ name }) => name.includes(": ");

/** `saved` and `edited` are lists of figures. With no edits, they are the same. */
export function showAbilityFigures(saved, edited) {
  const [before, after] = [saved, edited].map(
    (figures) => new Map(figures.filter(isOfAbility).map((each) => [each.name, spell(each)])),
  );
  const abilities = new Set([...after.keys()].map((key) => key.slice(0, key.lastIndexOf(": "))));
  const rows = [...abilities].map((ability) => {
    const cells = COLUMNS.map(([figure]) => {
      const [was, is] = [before, after].map((texts) => texts.get(`${ability}: ${figure}`) ?? "");
      const marks = was === is ? {} : { className: "edited", title: was && `Saved: ${was}` };
      return element("td", marks, is);
    });
    return element("tr", {}, element("th", { scope: "row" }, spelled(ability)), ...cells);
  });
  const isEdited = (row) => Boolean(row.querySelector(".edited"));
  const titles = COLUMNS.map(([title, label]) => element("th", { scope: "col", title }, label));
  const place = byId("ability-figures");
  place.hidden = !rows.length;
  place.querySelector("thead tr").replaceChildren(element("th", {}, "Ability"), ...titles);
  place.querySelector("tbody").replaceChildren(...rows.sort((a, b) => isEdited(b) - isEdited(a)));
  if (rows.some(isEdited)) place.scrollTop = 0;
}

function spell({ value }) {
  return value === null ? "never" : brief(value);
}

// The sidebar's list of the doors in the space on show.

import { byId, element, setText } from "./dom.js";
import { whole } from "./numbers.js";

const MOST_LISTED = 50;

export function showDoors(world) {
  let listed = {};
  world.addEventListener("frame", () => {
    const {
      shown: { doorNames: names },
      opened,
    } = world.main;
    if (names === listed.names && opened === listed.opened) return;
    listed = { names, opened };
    const rows = names.slice(0, MOST_LISTED).flatMap((name, at) => {
      const state = opened.has(at + 1) ? "open" : "closed";
      return [
        element("dt", {}, element("bdi", {}, name)),
        element("dd", { className: state }, state),
      ];
    });
    byId("doors").hidden = !names.length;
    byId("door-states").replaceChildren(...rows);
    setText(byId("doors-open"), `${whole(opened.size)} of ${whole(names.length)} open`);
  });
}

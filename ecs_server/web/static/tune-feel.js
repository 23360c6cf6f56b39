// The feel figures and the speed curve, saved against edited.

import { beginDrawing, drawLabel } from "./canvas.js";
import { byId, element, withUnit } from "./dom.js";
import { brief, roundUp } from "./numbers.js";
import { faded, palette } from "./palette.js";
import { isOfAbility, showAbilityFigures } from "./tune-abilities.js";
import { sleep } from "./api.js";

const GAP_MS = 80; // between requests while a slider is dragged

export class Feel {
  #api;
  #draft;
  #report;
  #measuredFor = null;
  #saved = null;
  #edited = null;
  #isStale = false;
  #isBusy = false;

  /** `report({ problems, warnings })` is told what is wrong with the edits, or doubtful. */
  constructor(api, draft, report) {
    [this.#api, this.#draft, this.#report] = [api, draft, report];
    draft.addEventListener("change", () => this.#refresh());
    api.addEventListener("online", () => draft.saved && this.#refresh());
    new ResizeObserver(() => this.#show()).observe(byId("curve"));
  }

  async #refresh() {
    this.#isStale = true;
    if (this.#isBusy) return;
    this.#isBusy = true;
    while (this.#isStale) {
      this.#isStale = false;
      await this.#measure();
      await sleep(GAP_MS);
    }
    this.#isBusy = false;
  }

  async #measure() {
    const { saved, changes, size, problems } = this.#draft;
    if (saved !== this.#measuredFor) {
      const answer = await this.#api.ask("feel", { changes: {} });
      if (answer?.figures) [this.#saved, this.#measuredFor] = [answer, saved];
    }
    const answer = size && !problems.length ? await this.#api.ask("feel", { changes }) : null;
    this.#edited = answer?.figures ? answer : null;
    if (!this.#isStale) {
      this.#report({
        problems: answer?.error ? [answer.error] : (answer?.problems ?? problems),
        warnings: answer?.warnings ?? saved.warnings,
      });
    }
    this.#show();
  }

  #show() {
    if (!this.#saved) return;
    const [saved, edited] = [this.#saved, this.#edited].map((answer) =>
      answer?.figures.filter((figure) => !isOfAbility(figure)),
    );
    byId("figures").replaceChildren(...saved.map((figure, at) => row(figure, edited?.[at])));
    showAbilityFigures(this.#saved.figures, (this.#edited ?? this.#saved).figures);
    const curves = [{ points: this.#saved.speed_curve, colour: palette.own }];
    if (this.#edited) curves.push({ points: this.#edited.speed_curve, colour: palette.edited });
    drawCurves(byId("curve"), curves);
  }
}

function row(saved, edited) {
  const spell = ({ value }) => (value === null ? "never" : value.toFixed(value < 10 ? 2 : 0));
  const cell = (figure, className) => {
    return withUnit("td", spell(figure), figure.value === null ? "" : figure.unit, { className });
  };
  const cells = [cell(saved, "saved")];
  if (edited) cells.push(cell(edited, spell(edited) === spell(saved) ? "same" : "edited"));
  return element("tr", {}, element("th", { scope: "row" }, saved.name), ...cells);
}

function drawCurves(canvas, curves) {
  const { context, width, height } = beginDrawing(canvas);
  const all = curves.flatMap(({ points }) => points);
  const lastTime = all.reduce((most, [time]) => Math.max(most, time), 0.1);
  const topSpeed = all.reduce((most, [, speed]) => Math.max(most, speed), 1) * 1.05;
  const [left, top, right, bottom] = [36, 6, width - 4, height - 18];
  const xOf = (time) => left + ((right - left) * time) / lastTime;
  const yOf = (speed) => bottom - ((bottom - top) * speed) / topSpeed;

  for (let speed = 0; speed <= topSpeed; speed += roundUp(topSpeed / 4)) {
    context.fillStyle = palette.line;
    context.fillRect(left, Math.round(yOf(speed)), right - left, 1);
    drawLabel(context, brief(speed), left - 6, yOf(speed) + 4, palette.muted, "right");
  }
  for (let time = 0; xOf(time) < right - 12; time += roundUp(lastTime / 6)) {
    drawLabel(context, `${brief(time)} s`, xOf(time), height - 3, palette.muted);
  }
  for (const { points, colour } of curves) {
    context.beginPath();
    for (const [time, speed] of points) context.lineTo(xOf(time), yOf(speed));
    Object.assign(context, { strokeStyle: colour, fillStyle: faded(colour, 0.08), lineWidth: 2 });
    context.stroke();
    context.lineTo(xOf(points.at(-1)?.[0] ?? 0), bottom);
    context.lineTo(left, bottom);
    context.fill();
  }
}

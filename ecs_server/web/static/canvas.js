import { FONT, faded, palette } from "./palette.js";

/** A cleared context that draws in CSS pixels, sharp at the canvas's present size. */
export function beginDrawing(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.lineJoin = "round";
  return { context, width, height };
}

export function drawCircle(context, x, y, radius, { fill, stroke, width = 1, dash = [] }) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  if (fill) {
    context.fillStyle = fill;
    context.fill();
  }
  if (stroke) {
    context.strokeStyle = stroke;
    context.lineWidth = width;
    context.setLineDash(dash);
    context.stroke();
    context.setLineDash([]);
  }
}

/** An arrowhead in the present fill, pointing along `yaw` degrees. */
export function drawDart(context, x, y, radius, yaw) {
  const alongX = radius * Math.cos((yaw * Math.PI) / 180);
  const alongY = radius * Math.sin((yaw * Math.PI) / 180);
  context.beginPath();
  context.moveTo(x + 1.1 * alongX, y + 1.1 * alongY);
  context.lineTo(x - 0.75 * (alongX + alongY), y - 0.75 * (alongY - alongX));
  context.lineTo(x - 0.35 * alongX, y - 0.35 * alongY);
  context.lineTo(x - 0.75 * (alongX - alongY), y - 0.75 * (alongY + alongX));
  context.fill();
}

export function drawLabel(context, text, x, y, colour, align = "center") {
  context.fillStyle = colour;
  context.textAlign = align;
  context.fillText(text, x, y);
}

/** On a dark strip, so that it can be read over anything. */
export function drawBadge(context, text, x, y, colour) {
  const width = context.measureText(text).width + 8;
  context.beginPath();
  context.roundRect(x - width / 2, y - 11, width, 15, 4);
  context.fillStyle = faded(palette.ground, 0.62);
  context.fill();
  drawLabel(context, text, x, y, colour);
}

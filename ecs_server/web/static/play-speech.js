// What a character in view last said nearby, in a bubble over its head.

import { drawLabel } from "./canvas.js";
import { faded, palette } from "./palette.js";
import { shortened } from "./play-characters.js";

const SHOWN_MS = 5000;
const LONGEST = 48; // characters; the chat box has the rest
const OVER_TAG = 34; // pixels
const [PADDING, HEIGHT] = [8, 20];

export class Speech {
  #session;
  #lines = new Map(); // by speaker, the oldest first

  constructor(session) {
    this.#session = session;
    session.addEventListener("change", () => {
      this.#lines.clear();
      session.client?.on("Heard", ({ channel, sender, text }) => {
        if (channel !== "nearby") return;
        this.#lines.delete(sender);
        this.#lines.set(sender, { text: shortened(text, LONGEST), at: performance.now() });
      });
    });
  }

  draw(context, camera, others, now) {
    const { me } = this.#session.client;
    for (const [id, { text, at }] of this.#lines) {
      if (now - at > SHOWN_MS) this.#lines.delete(id);
      const speaker = id === me.id ? me : others.find((other) => other.id === id);
      const head = speaker && camera.overHead(speaker);
      if (head) drawBubble(context, head[0], head[1] - OVER_TAG, text);
    }
  }
}

function drawBubble(context, x, bottom, text) {
  const width = context.measureText(text).width + 2 * PADDING;
  context.save();
  context.beginPath();
  context.roundRect(x - width / 2, bottom - HEIGHT, width, HEIGHT, 7);
  context.moveTo(x + 4, bottom);
  context.lineTo(x, bottom + 5);
  context.lineTo(x - 4, bottom);
  context.fillStyle = faded(palette.text, 0.94);
  context.fill();
  context.clip(); // stacked accents stay in their bubble
  drawLabel(context, text, x, bottom - 6, palette.ground);
  context.restore();
}

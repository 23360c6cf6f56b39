// The keyboard and the gamepad, as one stick, a turn of the camera and a few actions.

const KEYS = [
  { codes: ["KeyW", "ArrowUp"], x: 0, y: -1 },
  { codes: ["KeyS", "ArrowDown"], x: 0, y: 1 },
  { codes: ["KeyA", "ArrowLeft"], x: -1, y: 0 },
  { codes: ["KeyD", "ArrowRight"], x: 1, y: 0 },
];
const [TURN_LEFT, TURN_RIGHT] = [{ codes: ["KeyZ"] }, { codes: ["KeyC"] }];
const [SINK, RISE] = [{ codes: ["KeyQ"] }, { codes: ["KeyE"] }];
const TURN_RATE = 420; // as a drag of so many pixels a second
const IDLE = {
  x: 0,
  y: 0,
  rise: 0,
  turn: [0, 0],
  isSprinting: false,
  isJumping: false,
  abilities: [],
};
// Buttons are numbered as on the standard gamepad.
const JUMP = { codes: ["Space"], buttons: [0] };
const SPRINT = { codes: ["ShiftLeft", "ShiftRight"], buttons: [4, 10] };
const ACTIONS = [
  { name: "attack", codes: ["KeyF"], buttons: [2, 7] },
  { name: "pick-up", codes: ["KeyE"], buttons: [3] },
  { name: "chat", codes: ["Enter", "NumpadEnter"], buttons: [] },
];
const ABILITY_BUTTONS = [1, 5, 6, 12, 15, 13, 14]; // B, RB, LT, then clockwise round the D-pad
/** For each place on the ability bar. */
export const ABILITY_KEYS = [..."1234567890RTGV"].map((label, at) => ({
  label,
  codes: [`${at < 10 ? "Digit" : "Key"}${label}`],
  buttons: ABILITY_BUTTONS.slice(at, at + 1),
}));
const DEAD_ZONE = 0.15; // a worn stick rests off centre
const TEXT_BOXES = "textarea, input:not([type=range], [type=checkbox])";
const LIST_KEYS = /Arrow|Space|Enter/;
const PRESSABLE = "button, summary";

/** Fires each action's name when it is pressed, "ability" with a place on the bar, and "cancel". */
export class Controls extends EventTarget {
  #held = new Set();
  #heldButtons = new Set();
  #tapped = new Set(); // a tap may begin and end between two frames
  #focused = true;
  #isActive = false;
  #isTabbing = false; // if so, a focused list was reached by keyboard, and keeps its keys

  constructor() {
    super();
    addEventListener("keydown", (event) => {
      // macOS sends no keyup for a key that is released under Command.
      if (event.metaKey) this.#held.clear();
      else if (event.key === "Tab") this.#isTabbing = true;
      else if (isForPlaying(event, this.#isTabbing)) this.#press(event);
    });
    addEventListener("pointerdown", () => (this.#isTabbing = false));
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("focusin", ({ target }) => {
      if (target.matches?.(TEXT_BOXES)) this.#held.clear();
    });
    // A clicked button would otherwise keep Enter and Space for itself.
    addEventListener("click", ({ target, detail }) => detail && target.closest(PRESSABLE)?.blur());
    addEventListener("focus", () => (this.#focused = true));
    addEventListener("blur", () => {
      this.#focused = false;
      this.#held.clear();
    });
  }

  /** Call on every frame. The stick is at most 1 long. If inactive, it is 0 and nothing fires. */
  read(isActive) {
    this.#isActive = isActive;
    const keys = new Set([...this.#held, ...this.#tapped]);
    this.#tapped.clear();
    if (!isActive) return IDLE;
    const pads = this.#focused ? [...(navigator.getGamepads?.() ?? [])].filter(Boolean) : [];
    this.#readButtons(pads);
    let [x, y] = readStick(pads, 0);
    const isDown = ({ codes, buttons = [] }) =>
      codes.some((code) => keys.has(code)) || buttons.some((at) => this.#heldButtons.has(at));
    for (const key of KEYS) if (isDown(key)) [x, y] = [x + key.x, y + key.y];
    const length = Math.max(Math.hypot(x, y), 1);
    const [turnX, turnY] = readStick(pads, 2);
    return {
      x: x / length,
      y: y / length,
      rise: isDown(RISE) - isDown(SINK),
      turn: [TURN_RATE * (turnX + isDown(TURN_RIGHT) - isDown(TURN_LEFT)), (TURN_RATE / 2) * turnY],
      isSprinting: isDown(SPRINT),
      isJumping: isDown(JUMP),
      abilities: ABILITY_KEYS.flatMap((key, place) => (isDown(key) ? [place] : [])),
    };
  }

  #press(event) {
    this.#held.add(event.code);
    if (this.#isActive && event.target.matches("select") && !event.key.startsWith("Shift")) {
      event.preventDefault(); // or the key would choose from the list
      event.target.blur();
    }
    if (!event.repeat) this.#tapped.add(event.code);
    const isMovement = [...KEYS, JUMP].some(({ codes }) => codes.includes(event.code));
    if (this.#isActive && isMovement) event.preventDefault(); // or a panel would scroll
    if (this.#isActive && !event.repeat) {
      this.#fireAbility(({ codes }) => codes.includes(event.code));
      if (event.code === "Escape") this.dispatchEvent(new Event("cancel"));
    }
    const action = ACTIONS.find(({ codes }) => codes.includes(event.code));
    if (!action || !this.#isActive) return;
    event.preventDefault();
    if (!event.repeat) this.dispatchEvent(new Event(action.name));
  }

  #readButtons(pads) {
    const before = this.#heldButtons;
    const pressedOn = ({ buttons }) => buttons.flatMap(({ pressed }, at) => (pressed ? [at] : []));
    this.#heldButtons = new Set(pads.flatMap(pressedOn));
    const isNew = (button) => this.#heldButtons.has(button) && !before.has(button);
    for (const { name, buttons } of ACTIONS) {
      if (buttons.some(isNew)) this.dispatchEvent(new Event(name));
    }
    this.#fireAbility(({ buttons }) => buttons.some(isNew));
  }

  #fireAbility(isPressed) {
    const detail = ABILITY_KEYS.findIndex(isPressed);
    if (detail >= 0) this.dispatchEvent(new CustomEvent("ability", { detail }));
  }
}

/** A slider takes only the arrows, so that one hand can tune while the other walks. */
function isForPlaying({ target, code, key, ctrlKey, altKey }, isTabbing) {
  if (ctrlKey || altKey || target.matches(TEXT_BOXES)) return false;
  if (target.matches("select")) {
    const isBound = [...KEYS, JUMP, SPRINT, ...ACTIONS].some(({ codes }) => codes.includes(code));
    return isBound && !(isTabbing && LIST_KEYS.test(code));
  }
  if (key === "Enter") return !target.matches(PRESSABLE);
  if (code === "Space") return !target.matches(`${PRESSABLE}, [type=checkbox]`);
  return !(code.startsWith("Arrow") && target.matches("input"));
}

function readStick(pads, firstAxis) {
  for (const pad of pads) {
    const [x = 0, y = 0] = pad.axes.slice(firstAxis);
    const length = Math.hypot(x, y);
    if (length > DEAD_ZONE) {
      const gain = (length - DEAD_ZONE) / (1 - DEAD_ZONE) / length;
      return [x * gain, y * gain];
    }
  }
  return [0, 0];
}

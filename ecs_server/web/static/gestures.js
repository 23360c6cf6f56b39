const CLICK_SLOP = 4; // pixels that a click may wander before it is a drag

/** Calls `zoom(factor, x, y)` for the wheel and for a touchpad's pinch. */
export function onZoom(canvas, zoom) {
  const listener = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    zoom(Math.exp(-pixels * (event.ctrlKey ? 0.005 : 0.0015)), event.offsetX, event.offsetY);
  };
  canvas.addEventListener("wheel", listener, { passive: false });
}

/**
 * Calls `drag(right, down, { isFirst, isAlternate })` while the pointer is dragged, or else
 * `click(x, y)` on release. An alternate drag is with Shift or with another button than the left.
 */
export function onDragOrClick(canvas, { drag, click }) {
  let held = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button > 2 || !event.isPrimary) return;
    canvas.setPointerCapture(event.pointerId);
    held = { x: event.offsetX, y: event.offsetY, dragged: false, button: event.button };
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y, isPrimary, shiftKey }) => {
    if (!held || !isPrimary) return;
    if (!held.dragged && Math.hypot(x - held.x, y - held.y) < CLICK_SLOP) return;
    drag(x - held.x, y - held.y, {
      isFirst: !held.dragged,
      isAlternate: held.button > 0 || shiftKey,
    });
    held = { ...held, x, y, dragged: true };
  });
  canvas.addEventListener("pointerup", () => {
    if (held?.button === 0 && !held.dragged) click(held.x, held.y);
    held = null;
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("pointercancel", () => (held = null));
}

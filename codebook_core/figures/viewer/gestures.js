// Tells a tap, a drag and a pinch apart. Places are in pixels from the area's left edge.

const SLOP = { mouse: 4, other: 10 }; // pixels that a tap may move
const CLOSEST = 20; // pixels between two fingers, below which their ratio means little

/**
 * `on` has tap(x), begin(), drag(from, x), undo(), zoom(factor, x) and pan(by). A finger waits until
 * it moves or lifts, since a second may follow. If that comes late, the drag is undone.
 */
export function listenToGestures(area, on) {
  const down = new Map();
  let gesture = null;
  const xOf = (event) => event.clientX - area.getBoundingClientRect().left;
  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    if (event.isPrimary) down.clear();
    down.set(event.pointerId, xOf(event));
    if (down.size > 1 && gesture.kind === "drag") on.undo();
    if (down.size > 1) gesture.kind = "pinch";
    else gesture = { kind: "tap", from: xOf(event), isOnLabel: event.target.matches("button") };
  });
  addEventListener("pointermove", (event) => {
    if (!down.has(event.pointerId)) return;
    const [x, before] = [xOf(event), down.get(event.pointerId)];
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    down.set(event.pointerId, x);
    const isFar = Math.abs(x - gesture.from) > (SLOP[event.pointerType] ?? SLOP.other);
    if (gesture.kind === "tap" && isFar) {
      gesture.kind = "drag";
      area.setPointerCapture(event.pointerId); // so that no label takes it for a click
      on.begin();
    }
    if (gesture.kind === "drag") on.drag(gesture.from, x);
    else if (other !== undefined) {
      const apart = (from) => Math.max(Math.abs(from - other), CLOSEST);
      on.zoom(apart(x) / apart(before), other);
    }
  });
  addEventListener("pointerup", ({ pointerId }) => {
    if (down.delete(pointerId) && gesture.kind === "tap" && !gesture.isOnLabel)
      on.tap(gesture.from);
  });
  addEventListener("pointercancel", ({ pointerId }) => down.delete(pointerId));
  const onWheel = (event) => {
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) on.pan(event.deltaX);
    else on.zoom(2 ** (-event.deltaY / 200), xOf(event));
  };
  area.addEventListener("wheel", onWheel, { passive: false });
}

// Tells a tap, a drag, a swipe and a pinch apart. Places are in pixels from the area's left edge.

export const SLOP = 10; // pixels that a click or a tap may slip
const STEEPEST_DRAG = 0.5; // a finger's rise over its run, beyond which it scrolls
const CLOSEST = 20; // pixels between two fingers, below which their ratio means little

/**
 * `on` has tap(x), press(button, isRepeated), begin(), drag(from, x), undo(), zoom(factor, x) and
 * pan(by). A finger waits until it moves or lifts, since a second may follow. If that comes late,
 * or the browser takes the finger for scrolling, the drag is undone.
 */
export function listenToGestures(area, on) {
  const scroller = area.parentElement;
  const down = new Map();
  let gesture = null;
  const xOf = (event) => event.clientX - area.getBoundingClientRect().left;
  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    if (event.isPrimary) down.clear();
    down.set(event.pointerId, xOf(event));
    if (down.size > 1 && gesture.kind === "drag") on.undo();
    const button = event.target.closest("button");
    if (down.size > 1) gesture.kind = "pinch";
    else gesture = { kind: "tap", from: xOf(event), y: event.clientY, button };
  });
  const recognise = (event) => {
    const run = Math.abs(xOf(event) - gesture.from);
    const rise = event.pointerType === "mouse" ? 0 : Math.abs(event.clientY - gesture.y);
    if (Math.hypot(run, rise) <= SLOP) return;
    gesture.kind = rise > STEEPEST_DRAG * run ? "swipe" : "drag";
    if (gesture.kind === "drag") on.begin();
  };
  addEventListener("pointermove", (event) => {
    if (!down.has(event.pointerId)) return;
    const [x, before] = [xOf(event), down.get(event.pointerId)];
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    down.set(event.pointerId, x);
    if (gesture.kind === "tap") recognise(event);
    if (gesture.kind === "drag") on.drag(gesture.from, x);
    else if (gesture.kind === "swipe") {
      // The browser scrolls by itself only for a swipe that is steeper than 45°.
      scroller.scrollBy(0, gesture.y - event.clientY);
      gesture.y = event.clientY;
    } else if (other !== undefined) {
      const apart = (from) => Math.max(Math.abs(from - other), CLOSEST);
      on.zoom(apart(x) / apart(before), other);
    }
  });
  addEventListener("pointerup", ({ pointerId }) => {
    if (down.delete(pointerId) && gesture.kind === "tap" && !gesture.button) on.tap(gesture.from);
  });
  addEventListener("pointercancel", ({ pointerId }) => {
    if (down.delete(pointerId) && gesture.kind === "drag") on.undo();
  });
  // A click counts for the button on which it began. A screen reader's has no pointer, or `detail`.
  area.addEventListener("click", ({ detail, target }) => {
    const button = detail ? gesture?.kind === "tap" && gesture.button : target.closest("button");
    if (button) on.press(button, detail > 1);
  });
  const onWheel = (event) => {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const canScroll = scroller.scrollHeight > scroller.clientHeight + 1;
    if (canScroll && !isSideways && !event.ctrlKey) return; // a trackpad's pinch comes with Ctrl
    event.preventDefault();
    if (isSideways) on.pan(event.deltaX);
    else on.zoom(2 ** (-event.deltaY / 200), xOf(event));
  };
  area.addEventListener("wheel", onWheel, { passive: false });
}

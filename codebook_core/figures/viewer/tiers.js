// The rows of phones and of words, whose labels are buttons. A row of estimates has a heading.

import { clamp } from "./clock.js";
import { add, byId, rem, textWidth } from "./elements.js";

const [SMALLEST, LARGEST] = [0.75, 1.1]; // rem, of a label's letters
const PADDING = 3; // pixels
const FINGER = 44; // pixels: the height of a tier that is for touching
const NARROWEST_TAP = 16; // pixels, for a finger
const READABLE_SHARE = 0.9; // of the labels, in the view that a page opens with
const BOLD = 1.15; // the width of a low match's letters, against plain ones

/** Moves boxes that are in order apart, and no further than they need, between 0 and `room`. */
function spread(boxes, room) {
  let edge = 0;
  for (const box of boxes) {
    box.left = Math.max(box.left, edge);
    edge = box.left + box.width;
  }
  edge = room;
  for (const box of boxes.toReversed()) {
    box.left = Math.min(box.left, edge - box.width);
    edge = box.left;
  }
}

export class Tiers {
  tiers = [];

  /** Each input's tiers go after its element in `above`. */
  constructor({ inputs, colours }, above) {
    inputs.forEach((input, n) => {
      const ink = colours.inputs[n];
      const style = `--ink: ${ink}; --tint: ${ink}26; --low: ${colours.low}`;
      for (const kind of ["words", "labels"].filter((name) => input[name].length)) {
        const element = add(byId("rows"), "div", { class: `tier ${kind}`, style });
        this.tiers.push({ element, labels: input[kind] });
        above[n].after(element);
        if (input.estimateTier) {
          element.classList.add("estimates");
          above[n].after(add(byId("rows"), "div", { class: "heading labels" }, input.estimateTier));
        }
        for (const label of input[kind]) {
          const title = label.caption;
          // Keys reach them through the cursor, so that Tab need not pass each one.
          const about = { type: "button", title, tabindex: -1, class: label.isLow ? "low" : "" };
          const button = add(element, "button", about, label.text);
          const width = textWidth(label.text) * (label.isLow ? BOLD : 1);
          Object.assign(label, { input, button, width });
        }
      }
    });
  }

  labelOf(button) {
    return this.tiers.flatMap(({ labels }) => labels).find((label) => label.button === button);
  }

  get #isForFingers() {
    return this.tiers[0]?.element.offsetHeight >= FINGER && rem() < FINGER / 2;
  }

  #leastWidth({ width }, em, isForFingers) {
    return Math.max(width * SMALLEST * em + PADDING, isForFingers ? NARROWEST_TAP : 0);
  }

  /** The pixels a second at which most of these labels can be read. */
  readableScale(labels) {
    const [em, isForFingers] = [rem(), this.#isForFingers];
    const scales = labels
      .filter(({ isLow }) => !isLow) // which are widened anyway
      .map((label) => this.#leastWidth(label, em, isForFingers) / (label.end - label.start))
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    return 1.01 * (scales[Math.floor(READABLE_SHARE * scales.length)] ?? 0);
  }

  /** `edgesOf` gives a label's left and right in pixels. One too narrow to read takes no taps. */
  place(edgesOf, looped) {
    const [em, isForFingers, room] = [rem(), this.#isForFingers, byId("rows").clientWidth];
    for (const { element, labels } of this.tiers) {
      const boxes = labels.map((label) => {
        const least = this.#leastWidth(label, em, isForFingers);
        const [start, end] = edgesOf(label);
        // A low match is widened until it can be read. A phone that was left out has only one frame.
        const width = Math.max(end - start, label.isLow && end > start ? least + PADDING : 0);
        return { label, least, width, left: (start + end - width) / 2, line: 0 };
      });
      // Low matches never cover each other. If there are too many for one line, they take more.
      const low = boxes.filter(({ label, width }) => label.isLow && width > 0);
      const lines = Math.max(Math.ceil(low.reduce((sum, x) => sum + x.width, -1) / room), 1);
      low.forEach((box, n) => {
        box.line = n % lines;
      });
      for (const line of Array(lines).keys()) {
        const own = low.filter((box) => box.line === line);
        spread(own, room);
      }
      element.style.setProperty("--lines", lines);
      for (const { label, least, width, left, line } of boxes) {
        const { button } = label;
        const size = clamp((width - PADDING) / label.width / em, SMALLEST, LARGEST);
        const box = { left: `${left}px`, top: `${(100 * line) / lines}%`, width: `${width}px` };
        Object.assign(button.style, box, { fontSize: `${size}rem` });
        button.hidden = width <= 0;
        button.disabled = width < least;
        button.setAttribute("aria-pressed", label === looped);
      }
    }
  }
}

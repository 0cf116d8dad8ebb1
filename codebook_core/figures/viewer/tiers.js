// The rows of phones and of words, whose labels are buttons. A row of estimates has a heading.

import { clamp } from "./clock.js";
import { add, byId, rem, textWidth } from "./elements.js";

const [SMALLEST, LARGEST] = [0.75, 1.1]; // rem, of a label's letters
const PADDING = 3; // pixels
const FINGER = 44; // pixels: the height of a tier that is for touching
const NARROWEST_TAP = 16; // pixels, for a finger

export class Tiers {
  labels = [];

  /** Each input's tiers go after its element in `above`. */
  constructor({ inputs, colours }, above, onClick) {
    inputs.forEach((input, n) => {
      const ink = colours.inputs[n];
      const style = `--ink: ${ink}; --tint: ${ink}26; --low: ${colours.low}`;
      for (const kind of ["words", "labels"].filter((name) => input[name].length)) {
        this.tier = add(byId("rows"), "div", { class: `tier ${kind}`, style });
        above[n].after(this.tier);
        if (input.estimateTier) {
          this.tier.classList.add("estimates");
          above[n].after(add(byId("rows"), "div", { class: "heading labels" }, input.estimateTier));
        }
        for (const label of input[kind]) {
          const title = label.caption;
          // Keys reach them through the cursor, so that Tab need not pass each one.
          const about = { type: "button", title, tabindex: -1, class: label.isLow ? "low" : "" };
          const button = add(this.tier, "button", about, label.text);
          button.addEventListener("click", () => onClick(label));
          this.labels.push(Object.assign(label, { input, button, width: textWidth(label.text) }));
        }
      }
    });
  }

  get #isForFingers() {
    return this.tier?.offsetHeight >= FINGER && rem() < FINGER / 2;
  }

  #leastWidth({ width }, em, isForFingers) {
    return Math.max(width * SMALLEST * em + PADDING, isForFingers ? NARROWEST_TAP : 0);
  }

  /** The pixels a second at which most of these labels can be read: on a phone, nearly all. */
  readableScale(labels) {
    const [em, isForFingers] = [rem(), this.#isForFingers];
    const scales = labels
      .filter(({ isLow }) => !isLow) // which are widened anyway
      .map((label) => this.#leastWidth(label, em, isForFingers) / (label.end - label.start))
      .filter(Number.isFinite)
      .sort((a, b) => a - b);
    return 1.01 * (scales[Math.floor((isForFingers ? 0.9 : 0.6) * scales.length)] ?? 0);
  }

  /** `edgesOf` gives a label's left and right in pixels. One too narrow to read takes no taps. */
  place(edgesOf, looped) {
    const [em, isForFingers] = [rem(), this.#isForFingers];
    for (const label of this.labels) {
      const { button } = label;
      const least = this.#leastWidth(label, em, isForFingers);
      const [start, end] = edgesOf(label);
      // A low match is widened until it can be read. A phone that was left out has only one frame.
      const spare =
        label.isLow && end > start ? Math.max(least + PADDING - (end - start), 0) / 2 : 0;
      const [from, to] = [start - spare, end + spare];
      const size = clamp((to - from - PADDING) / label.width / em, SMALLEST, LARGEST);
      const box = { left: `${from}px`, width: `${to - from}px`, fontSize: `${size}rem` };
      Object.assign(button.style, box);
      button.hidden = to <= from;
      button.disabled = to - from < least;
      button.setAttribute("aria-pressed", label === looped);
    }
  }
}

// The heads, from the polygons of the still pictures. Their looks are attributes, and nothing is
// clipped or nested, so that any program draws the saved SVG alike. Lengths are in mm.

import { valueAt } from "./clock.js";
import { add, byId, download, GREY, setAttributes, textWidth } from "./elements.js";

const LINE = 8; // of small text
const LIPS = [58, 50]; // the room for the lips from the front, in the reference speaker
const FONT = "sans-serif";
const DOTS = "● estimated points on the tongue, lips and jaw";
const LONGEST_NAME = 80; // characters of a saved file's name

/** Text that shrinks to fit its room. Returns its width. */
function write(element, text, size, room) {
  const width = textWidth(text, FONT);
  element.textContent = text;
  element.setAttribute("font-size", Math.min(size, room / width).toFixed(2));
  return Math.min(size * width, room);
}

export class Heads {
  #moments = [];

  constructor({ inputs, colours }) {
    Object.assign(this, { inputs, colours, isPair: inputs.length > 1 });
    this.root = setAttributes(byId("heads"), { "font-family": FONT });
    const corner = (n, most) => most(...inputs.map((input) => input.view[n]));
    [this.left, this.top] = [corner(0, Math.min), corner(3, Math.max)];
    this.width = corner(2, Math.max) - this.left;
    this.height = this.top - corner(1, Math.min);
    this.lips = LIPS.map((mm) => mm * Math.max(...inputs.map((x) => Math.max(...x.mouth[0]))));
    this.heads = inputs.map((input, n) => this.#build(input, colours.inputs[n]));
    this.keys = [DOTS, ...(inputs[0].measured ? `○ ${inputs[0].sensors}`.split("\n") : [])];
    this.notes = [...this.keys, ""].map(() => add(this.root, "text", { fill: GREY }));
    new ResizeObserver(() => this.arrange()).observe(this.root);
    this.arrange();
  }

  #build(input, colour) {
    const [side, front] = [0, 1].map(() => add(this.root, "g", { "stroke-linejoin": "round" }));
    const dots = (columns, look) =>
      Array.from({ length: (columns?.length ?? 0) / 2 }, () => add(side, "circle", look));
    const ring = { r: 1.7, fill: "none", stroke: this.colours.measured, "stroke-width": 0.6 };
    const text = (kind) => add(this.root, "text", { class: kind, fill: colour });
    return {
      side,
      front,
      parts: input.parts.map((x) => add(x.isFront ? front : side, "path", { "data-part": x.name })),
      flesh: dots(input.flesh, { r: 1, fill: colour }),
      measured: dots(input.measured, { ...ring, class: "measured" }),
      flag: add(this.root, "rect", { height: 11, rx: 1.5, fill: this.colours.low }),
      name: text("name"),
      label: text("label"),
      detail: text("moment"),
      frontName: setAttributes(text("front"), { "text-anchor": "middle" }),
    };
  }

  /** Two heads are overlaid, or else apart, with their lips beneath their chins to save room. */
  arrange() {
    this.isOverlaid = this.isPair && byId("layout").value === "overlaid";
    const isApart = this.isPair && !this.isOverlaid;
    const [lipsWidth, lipsHeight] = this.lips;
    const caption = (this.isPair ? 2 : 1) * LINE + 14;
    const width = this.width + (isApart ? 0.3 : 0.9) * lipsWidth;
    const height = caption + this.height + (isApart ? 0.35 * lipsHeight : 0);
    const room = this.root.getBoundingClientRect();
    const isTall = isApart && room.height / height > room.width / width;
    const size = {
      width: isApart && !isTall ? 2 * width : width,
      height: isTall ? 2 * height : height,
    };
    this.captionWidth = (this.isOverlaid ? width / 2 : width) - 5;
    this.heads.forEach((head, n) => {
      const [x, y] = isTall ? [0, n * height] : [isApart ? n * width : 0, 0];
      const textX = (this.isOverlaid ? (n * width) / 2 : x) + 2;
      setAttributes(head.name, { x: textX, y: y + LINE - 1.5 });
      setAttributes(head.flag, { x: textX - 1.5, y: y + caption - LINE - 13 });
      setAttributes(head.label, { x: textX, y: y + caption - LINE - 4.5 });
      setAttributes(head.detail, { x: textX, y: y + caption - 3.5 });
      head.origin = [x - this.left, y + caption + this.top];
      const level = this.isOverlaid ? (n - 0.6) * lipsHeight * 1.15 : -0.25 * lipsHeight;
      const lipsY = isApart ? y + height - 0.6 * lipsHeight : head.origin[1] + level;
      head.middle = [x + width - lipsWidth / 2, lipsY];
      setAttributes(head.frontName, { x: head.middle[0], y: lipsY + 0.53 * lipsHeight });
    });
    for (const note of this.notes.slice(0, this.isOverlaid ? undefined : -1)) {
      size.height += LINE;
      setAttributes(note, { x: 2, y: size.height - 2 });
    }
    this.size = size;
    this.root.setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
    this.show(this.#moments);
  }

  /** Each input's moment, if it has one: its fractional row, and what to say of it. */
  show(moments) {
    this.#moments = moments;
    // An outline is scaled so that the two palates coincide. It needs a head to lie on.
    const isOutlined = this.isOverlaid && moments.length > 1 && moments.every(Boolean);
    const mouth = (n) => valueAt(this.inputs[n].mouth[0], moments[n].index);
    const scale = isOutlined ? mouth(0) / mouth(1) : 1;
    const key = `■ is filled. □ is an outline, scaled × ${scale.toFixed(2)} to fit its palate`;
    [...this.keys, isOutlined ? key : ""].forEach((text, n) => {
      write(this.notes[n], text, 5.5, this.size.width - 4);
    });
    moments.forEach((moment, n) => {
      const { side, front } = this.heads[n];
      for (const group of [side, front]) group.setAttribute("display", moment ? "inline" : "none");
      this.#caption(n, moment, isOutlined ? `${"■□"[n]} ` : "");
      if (moment) this.#draw(n, moment, isOutlined && n > 0, n ? scale : 1);
    });
  }

  #caption(n, moment, mark) {
    const [{ name, unmeasured }, head, room] = [this.inputs[n], this.heads[n], this.captionWidth];
    const { label = "", isLow, index, detail, known } = moment ?? {};
    const notes = moment ? [detail, !known && "a guess"] : ["no such token"];
    const unseen = Object.keys(unmeasured).filter((part) => unmeasured[part][0][Math.round(index)]);
    if (unseen.length) notes.push(`not measured: ${unseen.join(", ")}`);
    write(head.name, this.isPair ? mark + name : "", 7.5, room);
    const width = write(head.label, label, 10, room);
    head.label.setAttribute("fill", isLow ? "white" : this.colours.inputs[n]);
    setAttributes(head.flag, { width: width + 3, display: isLow ? "inline" : "none" });
    write(head.detail, notes.filter(Boolean).join(" · "), 6.5, room);
    write(head.frontName, moment ? `${mark}from the front` : "", 6, this.lips[0] - 2);
  }

  #draw(n, { index, known }, isOutline, scale) {
    const [input, head] = [this.inputs[n], this.heads[n]];
    head.side.setAttribute("transform", `matrix(${scale} 0 0 ${-scale} ${head.origin.join(" ")})`);
    head.front.setAttribute("transform", `matrix(${scale} 0 0 ${-scale} ${head.middle.join(" ")})`);
    let column = 0;
    input.parts.forEach(({ name, points, fill, edge, moves, isFront }, part) => {
      const columns = input.heads.slice(column, column + 2 * points);
      column += 2 * points;
      const own = name === "tongue" ? this.colours.tongues[n][known ? 0 : 1] : fill;
      const isLine = isOutline && !isFront;
      setAttributes(head.parts[part], {
        d: `M${columns.map((values) => valueAt(values, index).toFixed(2)).join(" ")}Z`,
        fill: isLine ? "none" : own,
        stroke: !isLine ? edge : moves ? this.colours.inputs[n] : "none",
        "stroke-width": isLine ? 0.7 : 0.35,
        "stroke-dasharray": isLine && !known ? "1 1.5" : "none",
      });
    });
    for (const kind of ["flesh", "measured"]) {
      head[kind].forEach((dot, k) => {
        const [cx, cy] = [0, 1].map((axis) => valueAt(input[kind][2 * k + axis], index));
        const isThere = !Number.isNaN(cx + cy);
        setAttributes(dot, isThere ? { cx, cy, display: "inline" } : { display: "none" });
      });
    }
  }

  /** At life size and on white, under the names of its inputs and sounds. */
  save() {
    const { width, height } = this.size;
    const copy = this.root.cloneNode(true);
    const unseen = "[display=none], [fill=none][stroke=none], text:empty";
    for (const element of copy.querySelectorAll(unseen)) element.remove();
    setAttributes(copy, { width: `${width}mm`, height: `${height}mm` });
    copy.prepend(add(copy, "rect", { width, height, fill: "white" }));
    const words = this.#moments.flatMap((moment, n) =>
      moment ? [this.inputs[n].name, moment.label, moment.place ?? moment.detail] : [],
    );
    const name = words.join(" ").replace(/[\s·/\\:*?"<>|]+/g, " ");
    const text = new XMLSerializer().serializeToString(copy);
    download(`${[...name].slice(0, LONGEST_NAME).join("").trim()}.svg`, text, "image/svg+xml");
  }
}

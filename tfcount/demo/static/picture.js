// The photograph with its marks, examples and zone, or with a word's region lit. Coordinates are its upright pixels.

import { listen } from "./gestures.js";
import { Viewport } from "./viewport.js";

const COLOURS = "#00e5ff #ffd800 #3ddc97 #ff8a3d #b79cff #ffffff #2f7bff #a8ff2f #ff5252 #c98f5a #ffb3de #8a96a3".split(" ");
const REACH = 7, THINNEST = 5, CLEAR_SIDE = 48; // In the screen's pixels

export const colourOf = (kinds, kind) => COLOURS[Math.max(kinds.indexOf(kind), 0) % COLOURS.length];

function shape(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const outlined = ([x0, y0, x1, y1]) =>
  ["edge", "box"].map((name) => shape("rect", { class: name, x: x0, y: y0, width: x1 - x0, height: y1 - y0 }));
const centre = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2];
const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
const holds = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
const line = (points) => `M${points.join("L")}`;
const dot = (point, name) => shape("path", { class: name, d: `M${point}h0.001` });

export class Picture {
  viewport; tool = "correct"; lit;
  #svg; #on; #image = shape("image", { preserveAspectRatio: "none" });
  #under = shape("g"); #over = shape("g", { class: "marks" }); #draft = shape("g", { class: "draft" });
  #id; #size = [1, 1]; #drawn; #marks = []; #shapes = new Map(); #examples = []; #corners = [];

  /** `on` has add({point} or {box}), remove(box), example(box), dropExample(box) and zone(corners in 0-1). */
  constructor(svg, on) {
    [this.#svg, this.#on] = [svg, on];
    svg.append(this.#image, this.#under, this.#over, this.#draft);
    this.viewport = new Viewport(svg, () => this.#sizeDots());
    const hover = (at) => this.#light(at && this.tool === "correct" ? this.#markAt(this.viewport.at(at)) : undefined);
    listen(svg, this.viewport, {
      hover,
      press: hover,
      movesOnly: () => this.tool === "move",
      click: (at, onlyAdds) => this.#click(this.viewport.at(at), onlyAdds),
      doubleClick: () => this.closeZone(),
      drag: (...ends) => this.#draft.replaceChildren(...outlined(this.#spanned(ends))),
      drop: (...ends) => this.#drop(this.#spanned(ends)),
      cancel: () => this.#showCorners(),
    });
  }

  show({ id, size }) {
    if (id === this.#id) return;
    [this.#id, this.#size] = [id, size];
    this.#svg.parentElement.style.setProperty("--shape", size[0] / size[1]);
    const image = this.#image.cloneNode(); // The old one would stay in view under the new marks until it has loaded.
    Object.entries({ href: `/photographs/${id}/preview`, width: size[0], height: size[1] })
      .forEach((pair) => image.setAttribute(...pair));
    this.#image.replaceWith(image);
    this.#image = image;
    this.viewport.fit(size);
    this.dropCorners();
  }

  use(tool, asDots) {
    if (tool !== this.tool) this.dropCorners();
    this.tool = tool;
    this.#svg.classList.toggle("moving", tool === "move");
    this.#svg.classList.toggle("dots", asDots);
  }

  /** `followed` are the boxes that the last correction brought in. */
  mark({ marks, examples, zone }, kinds, isDoubtful, followed) {
    if (this.#isDrawn([marks, examples, zone, kinds, marks.map(isDoubtful), followed])) return;
    [this.#marks, this.#examples] = [marks.filter((mark) => !mark.is_removed), examples];
    const fresh = new Set(followed.map(String));
    this.#shapes = new Map(marks.map((mark) => {
      const is = { removed: mark.is_removed, added: mark.score === null, doubtful: isDoubtful(mark), followed: fresh.has(`${mark.box}`) };
      const dots = [...(is.doubtful ? ["ring"] : []), "rim", "dot"].map((name) => dot(centre(mark.box), name));
      const group = shape("g", { class: Object.keys(is).filter((name) => is[name]).join(" ") }, ...outlined(mark.box), ...dots);
      group.style.setProperty("--colour", colourOf(kinds, mark.label));
      return [`${mark.box}`, group];
    }));
    this.#over.replaceChildren(...this.#shapes.values());
    this.#shadeAround(zone.map(([x, y]) => [x * this.#size[0], y * this.#size[1]]));
    this.#under.append(...examples.map((box) => shape("g", { class: "example" }, ...outlined(box))));
    this.#light(this.#marks.find((mark) => `${mark.box}` === `${this.lit?.box}`));
    this.#sizeDots();
  }

  lightRegion(box) {
    if (this.#isDrawn({ box })) return;
    [this.#marks, this.#examples] = [[], []];
    this.#over.replaceChildren();
    this.#shadeAround(box ? corners(box) : []);
  }

  goTo(mark) {
    this.viewport.goTo(mark.box, CLEAR_SIDE);
    this.#light(mark);
  }

  closeZone() {
    const drawn = this.#corners;
    if (drawn.length < 3) return;
    this.dropCorners();
    this.#sendZone(drawn);
  }

  dropCorners() {
    this.#corners = [];
    this.#showCorners();
  }

  #click(point, onlyAdds) {
    if (this.tool === "zone") {
      const [first] = this.#corners;
      const isAtFirst = first && Math.hypot(first[0] - point[0], first[1] - point[1]) * this.viewport.scale < 2 * REACH;
      if (isAtFirst) return this.closeZone();
      this.#corners.push(this.#within(point));
      return this.#showCorners();
    }
    if (!holds([0, 0, ...this.#size], point)) return;
    if (this.tool === "example") return this.#examples.filter((box) => holds(box, point)).slice(-1).forEach(this.#on.dropExample);
    if (this.lit && !onlyAdds) this.#on.remove(this.lit.box);
    else this.#on.add({ point });
  }

  #drop(box) {
    if (Math.min(box[2] - box[0], box[3] - box[1]) * this.viewport.scale < THINNEST) return;
    this.dropCorners();
    if (this.tool === "zone") this.#sendZone(corners(box));
    else if (this.tool === "example") this.#on.example(box);
    else this.#on.add({ box });
  }

  /** Decides both what is lit and what a click removes. Among dots, the room between them is left for adding. */
  #markAt([x, y]) {
    const [scale, share] = [this.viewport.scale, this.#svg.classList.contains("dots") ? 0.6 : 1];
    let best, least = Infinity;
    for (const mark of this.#marks) {
      const [[middleX, middleY], [x0, y0]] = [centre(mark.box), mark.box];
      const gap = Math.hypot(x - middleX, y - middleY);
      const isInside = Math.abs(x - middleX) <= share * (middleX - x0) && Math.abs(y - middleY) <= share * (middleY - y0);
      if ((isInside || gap * scale < REACH) && gap < least) [best, least] = [mark, gap];
    }
    return best;
  }

  #light(mark) {
    this.#over.querySelector(".lit")?.classList.remove("lit");
    this.#shapes.get(`${(this.lit = mark)?.box}`)?.classList.add("lit");
  }

  #sizeDots() {
    const sides = this.#marks.map(({ box }) => Math.min(box[2] - box[0], box[3] - box[1])).sort((a, b) => a - b);
    const pixels = ((sides[sides.length >> 1] ?? 0) * this.viewport.scale) / 3.5;
    this.#svg.style.setProperty("--dot", `${Math.min(Math.max(pixels, 3), 10)}px`);
  }

  #shadeAround(polygon) {
    if (!polygon.length) return this.#under.replaceChildren();
    const outside = shape("path", { class: "shade", d: `${line(corners([0, 0, ...this.#size]))}Z${line(polygon)}Z` });
    this.#under.replaceChildren(outside, shape("polygon", { class: "outline", points: polygon }));
  }

  #showCorners() {
    const joined = this.#corners.length ? [shape("path", { class: "outline", d: line(this.#corners) })] : [];
    this.#draft.replaceChildren(...joined, ...this.#corners.map((point) => dot(point, "corner")));
  }

  #sendZone(points) {
    this.#on.zone(points.map((point) => point.map((value, axis) => value / this.#size[axis])));
  }

  #isDrawn(content) {
    const before = this.#drawn;
    this.#drawn = JSON.stringify([this.#id, content]);
    return before === this.#drawn;
  }

  #within(point) {
    return point.map((value, axis) => Math.min(Math.max(value, 0), this.#size[axis]));
  }

  #spanned(ends) {
    const [[x0, y0], [x1, y1]] = ends.map((end) => this.#within(this.viewport.at(end)));
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }
}

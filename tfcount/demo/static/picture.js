// The photograph with its boxes, or with a word's region lit. Coordinates are the upright photograph's pixels.

const LEAST_DRAG = 8; // In the screen's pixels
const MOST_ZOOM = 16;

function shape(tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const rectangle = ([x0, y0, x1, y1], more) => shape("rect", { x: x0, y: y0, width: x1 - x0, height: y1 - y0, ...more });
const area = ({ box: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);
const spanned = ([x0, y0], [x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];

export class Picture {
  #svg; #image = shape("image", { preserveAspectRatio: "none" }); #over = shape("g"); #draft = shape("g");
  #id; #size = [1, 1]; #marks = null; #drawn; #zoom = 1; #press;

  /** `onChange` gets {toggle}, {point} or {box}. While `onlyAdds()`, a click removes nothing. */
  constructor(svg, onPress, onChange, onlyAdds) {
    this.#svg = svg;
    svg.append(this.#image, this.#over, this.#draft);
    svg.onpointerdown = (event) => {
      if (!this.#marks || event.button || !this.#at(event).isInside) return;
      this.#press = event;
      onPress();
      svg.setPointerCapture(event.pointerId);
    };
    svg.onpointermove = (event) => {
      if (this.#isDrag(event)) this.#draft.replaceChildren(rectangle(this.#dragged(event), { class: "added" }));
    };
    svg.onpointercancel = () => this.#release();
    svg.onpointerup = (event) => {
      if (this.#isDrag(event)) {
        onChange({ box: this.#dragged(event) });
      } else if (this.#press) {
        const { point } = this.#at(event);
        const toggle = onlyAdds() ? undefined : this.#smallestAround(point);
        onChange(toggle === undefined ? { point } : { toggle });
      }
      this.#release();
    };
    svg.ondragstart = () => false;
    svg.onkeydown = ({ key, target }) => {
      if (["Enter", "Delete"].includes(key) && target.dataset.mark) onChange({ toggle: Number(target.dataset.mark) });
    };
  }

  show({ id, size }) {
    if (id === this.#id) return;
    this.#release();
    [this.#id, this.#size] = [id, size];
    this.#svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    this.#svg.parentElement.style.setProperty("--shape", size[0] / size[1]);
    const image = this.#image.cloneNode(); // The old one would stay in view under the new boxes until it has loaded.
    Object.entries({ href: `/photographs/${id}/preview`, width: size[0], height: size[1] })
      .forEach((pair) => image.setAttribute(...pair));
    this.#image.replaceWith(image);
    this.#image = image;
    this.zoomBy(0);
  }

  /** `marks` is null where there is nothing to correct. */
  mark(marks, kinds) {
    this.#marks = marks;
    if (this.#isDrawn(marks)) return;
    const focused = document.activeElement?.dataset.mark;
    this.#over.setAttribute("class", "marks");
    this.#over.replaceChildren(...(marks ?? []).flatMap((mark, index) => {
      if (mark.is_removed && mark.score === null) return [];
      const state = mark.is_removed ? "removed" : mark.score === null ? "added" : `kind${kinds.indexOf(mark.label) % 4}`;
      const action = `${mark.label} ${index + 1}${mark.is_removed ? ", removed" : ""}`;
      const box = rectangle(mark.box, { class: state, tabindex: 0, role: "button", "data-mark": index });
      box.appendChild(shape("title")).textContent = action;
      return [box];
    }));
    if (focused) this.#over.querySelector(`[data-mark="${focused}"]`)?.focus({ preventScroll: true });
  }

  light(box) {
    this.#marks = null;
    if (this.#isDrawn({ box })) return;
    const outline = ([x0, y0, x1, y1]) => `M${x0} ${y0}H${x1}V${y1}H${x0}Z`;
    const shade = box && shape("path", { class: "shade", d: outline([0, 0, ...this.#size]) + outline(box) });
    this.#over.setAttribute("class", "lit");
    this.#over.replaceChildren(...(box ? [shade, rectangle(box)] : []));
  }

  zoomBy(factor) {
    const frame = this.#svg.parentElement;
    const zoom = Math.min(Math.max(this.#zoom * factor, 1), MOST_ZOOM);
    const centred = (start, length) => ((start + length / 2) * zoom) / this.#zoom - length / 2;
    const [left, top] = [centred(frame.scrollLeft, frame.clientWidth), centred(frame.scrollTop, frame.clientHeight)];
    this.#svg.style.setProperty("--zoom", (this.#zoom = zoom));
    frame.scrollTo(left, top);
  }

  #isDrawn(content) {
    const before = this.#drawn;
    this.#drawn = JSON.stringify([this.#id, content]);
    return before === this.#drawn;
  }

  #at({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    const point = [x, y].map((value, axis) => Math.min(Math.max(value, 0), this.#size[axis]));
    return { point, isInside: point[0] === x && point[1] === y };
  }

  #isDrag({ clientX, clientY }) {
    const press = this.#press;
    return press && Math.hypot(clientX - press.clientX, clientY - press.clientY) > LEAST_DRAG;
  }

  #dragged(event) {
    const [x0, y0, x1, y1] = spanned(this.#at(this.#press).point, this.#at(event).point);
    return [x0, y0, Math.max(x1, x0 + 2), Math.max(y1, y0 + 2)];
  }

  #release() {
    this.#press = undefined;
    this.#draft.replaceChildren();
  }

  /** A removed box is passed over, since it may be a wrong one around several missed objects. */
  #smallestAround([x, y]) {
    const holds = ({ box: [x0, y0, x1, y1], is_removed }) => !is_removed && x0 <= x && x <= x1 && y0 <= y && y <= y1;
    const around = [...this.#marks.keys()].filter((index) => holds(this.#marks[index]));
    return around.sort((a, b) => area(this.#marks[a]) - area(this.#marks[b]))[0];
  }
}

// Which part of the photograph is in view. Points are in its pixels, unless they are a screen's.

const MOST_ZOOM = 40;

export class Viewport {
  #svg; #onChange; #size = [1, 1]; #zoom = 1; #centre = [0.5, 0.5];

  constructor(svg, onChange) {
    [this.#svg, this.#onChange] = [svg, onChange];
    new ResizeObserver(() => this.#apply()).observe(svg);
  }

  /** The screen's pixels for one of the photograph's */
  get scale() {
    const { width, height } = this.#svg.getBoundingClientRect();
    return this.#zoom * Math.min(width / this.#size[0], height / this.#size[1]) || 1;
  }

  fit(size = this.#size) {
    [this.#size, this.#zoom] = [size, 1];
    this.#apply();
  }

  at([screenX, screenY]) {
    const { x, y } = new DOMPoint(screenX, screenY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return [x, y];
  }

  /** The `fixed` point stays where it is on the screen. */
  zoomBy(factor, fixed = this.#centre) {
    const zoom = Math.min(Math.max(this.#zoom * factor, 1), MOST_ZOOM);
    this.#centre = this.#centre.map((value, axis) => fixed[axis] + ((value - fixed[axis]) * this.#zoom) / zoom);
    this.#zoom = zoom;
    this.#apply();
  }

  moveBy(screenShift) {
    this.#centre = this.#centre.map((value, axis) => value - screenShift[axis] / this.scale);
    this.#apply();
  }

  /** Goes to a box, near enough that it is `pixels` long on the screen. */
  goTo([x0, y0, x1, y1], pixels) {
    this.#centre = [(x0 + x1) / 2, (y0 + y1) / 2];
    this.zoomBy(Math.max(pixels / (this.scale * Math.max(x1 - x0, y1 - y0)), 1));
  }

  #apply() {
    const { width, height } = this.#svg.getBoundingClientRect();
    const reach = [width, height].map((length) => (length || 1) / this.scale / 2);
    this.#centre = this.#size.map((side, axis) =>
      2 * reach[axis] >= side ? side / 2 : Math.min(Math.max(this.#centre[axis], reach[axis]), side - reach[axis]));
    const corner = this.#centre.map((value, axis) => value - reach[axis]);
    this.#svg.setAttribute("viewBox", [...corner, ...reach.map((half) => 2 * half)].join(" "));
    this.#onChange();
  }
}

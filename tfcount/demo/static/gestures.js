// Tells clicks, drags, pans and pinches apart, for a mouse, a pen or fingers. Points are the screen's.

const SLIP = 16; // A press that moves less is a click.
const DOUBLE_MS = 500;

const place = ({ clientX, clientY }) => [clientX, clientY];
const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);
const middle = (points) => [0, 1].map((axis) => points.reduce((sum, own) => sum + own[axis], 0) / points.length);

/** `on` has hover, press, click, doubleClick, drag, drop, cancel and movesOnly. */
export function listen(svg, viewport, on) {
  const pointers = new Map();
  let start, isMoving = false, lastClick, isSpaceDown = false;

  svg.onpointerdown = (event) => {
    svg.setPointerCapture(event.pointerId);
    svg.focus({ preventScroll: true });
    pointers.set(event.pointerId, place(event));
    isMoving = pointers.size > 1 || event.button > 0 || isSpaceDown || on.movesOnly();
    start = isMoving ? undefined : place(event);
    if (isMoving) on.cancel();
    else on.press(start);
  };
  svg.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return on.hover(place(event));
    const before = [...pointers.values()];
    const now = [...pointers.set(event.pointerId, place(event)).values()];
    if (start && distance(start, now[0]) > SLIP) on.drag(start, now[0]);
    if (!isMoving) return;
    viewport.moveBy(middle(now).map((value, axis) => value - middle(before)[axis]));
    if (now.length === 2) viewport.zoomBy(distance(...now) / (distance(...before) || 1), viewport.at(middle(now)));
  };
  svg.onpointerup = (event) => {
    const from = start;
    svg.onpointercancel(event);
    if (!from) return;
    if (distance(from, place(event)) > SLIP) return on.drop(from, place(event));
    // The second click would take back the first.
    const isDouble = lastClick && event.timeStamp - lastClick.time < DOUBLE_MS && distance(lastClick.from, from) < SLIP / 2;
    lastClick = { time: event.timeStamp, from };
    (isDouble ? on.doubleClick : on.click)(from, event.shiftKey);
  };
  svg.onpointercancel = ({ pointerId }) => {
    pointers.delete(pointerId);
    start = undefined;
    on.cancel();
  };
  svg.onpointerleave = () => on.hover();
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // A trackpad's pinch has Ctrl.
    viewport.zoomBy(2 ** (-pixels / 300), viewport.at(place(event)));
    on.hover(place(event));
  }, { passive: false });
  svg.oncontextmenu = svg.ondragstart = () => false;
  for (const type of ["keydown", "keyup"]) {
    addEventListener(type, (event) => {
      if (event.key !== " ") return;
      isSpaceDown = type === "keydown";
      if ([svg, document.body].includes(event.target)) event.preventDefault();
    });
  }
}

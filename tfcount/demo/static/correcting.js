// The Count tab's viewer: its tools, its keys, and what they send.

import { History } from "./history.js";
import { $, element, fill, numberText, rangeText } from "./panels.js";
import { Picture, colourOf } from "./picture.js";

const MOST_BOXES = 40; // More are shown as dots.
const STEP = 80; // Of the arrow keys, in the screen's pixels
const HOW = {
  correct: "Click a wrong mark to remove it, or a missed object to add it. Drag to draw a box. Scroll or pinch to zoom.",
  add: "Click a missed object, or drag a box around it. Nothing is removed.",
  example: "Drag a box around one object, and the rest are counted. Three do better than one. Click an example to drop it.",
  zone: "Drag a rectangle, or click the corners and then the first again. Only what is inside is counted.",
  move: "Drag to move. Scroll or pinch to zoom.",
};

export class Corrector {
  picture;
  #act; #state; #shown; #tool; #asDots; #kind; #visited;

  /** `act` runs a function in its turn, and gives it the means to send a request. */
  constructor(act) {
    this.#act = act;
    this.picture = new Picture($("picture"), {
      add: (place) => this.#edit({ ...place, label: this.#kind }),
      remove: (box) => this.#edit({ removes: box }),
      example: (box) => this.#sketch({ add: [box] }, { drop: [box] }),
      dropExample: (box) => this.#sketch({ drop: [box] }, { add: [box] }),
      zone: (zone) => this.#sketch({ zone }, { zone: this.#shown.own_zone }),
    });
    for (const button of $("tools").children) button.onclick = () => this.#choose(button.dataset.tool);
    $("undo").onclick = () => this.#go("undo");
    $("redo").onclick = () => this.#go("redo");
    $("reset").onclick = () => this.#edit({});
    $("only-mine").onclick = () => this.#send(["PATCH", this.#history.last.undo[1], { question: this.#state.question, is_alone: true }]);
    $("doubtful").onclick = () => this.#visit(1, true);
    $("dots").onclick = () => ((this.#asDots = $("dots").ariaPressed !== "true"), this.show());
    $("zoom-in").onclick = () => this.picture.viewport.zoomBy(2);
    $("zoom-out").onclick = () => this.picture.viewport.zoomBy(1 / 2);
    $("share").onclick = () => this.#send(this.#about("POST", "sketch/shared"));
    $("clear").onclick = () => {
      const { own_examples, own_zone } = this.#shown;
      this.#sketch({ drop: own_examples, zone: [] }, { add: own_examples, zone: own_zone });
    };
  }

  get keys() {
    const { viewport, lit } = this.picture;
    return {
      d: (turn) => this.#visit(turn, true),
      m: (turn) => this.#visit(turn, false),
      delete: () => lit && this.#edit({ removes: lit.box }),
      backspace: () => this.keys.delete(),
      b: () => $("dots").click(),
      escape: () => this.picture.dropCorners(),
      "+": () => viewport.zoomBy(2),
      "=": () => viewport.zoomBy(2),
      "-": () => viewport.zoomBy(1 / 2),
      0: () => viewport.fit(),
      arrowleft: () => viewport.moveBy([STEP, 0]),
      arrowright: () => viewport.moveBy([-STEP, 0]),
      arrowup: () => viewport.moveBy([0, STEP]),
      arrowdown: () => viewport.moveBy([0, -STEP]),
    };
  }

  show(state = this.#state, shown = this.#shown) {
    if (shown.id !== this.#shown?.id) this.#visited = undefined;
    [this.#state, this.#shown] = [state, shown];
    const isCounted = shown.number !== undefined;
    const kinds = (shown.by_kind ?? []).map(([kind]) => kind);
    const mine = shown.edits?.find(({ id }) => id === this.#history.last?.id);
    if (!kinds.includes(this.#kind)) this.#kind = kinds[0];
    const tool = this.#showTools(isCounted);
    const asDots = ($("dots").ariaPressed = this.#asDots ?? shown.marks.length > MOST_BOXES);
    this.picture.use(tool, asDots);
    this.picture.mark(shown, kinds, (mark) => this.#isDoubtful(mark), mine?.also_adds ?? []);
    this.#showAnswer(isCounted, mine);
    this.#showLegend(kinds);
    $("how").textContent = HOW[tool];
    [$("undo").disabled, $("redo").disabled] = [!this.#history.last, !this.#history.canRedo];
    [$("reset").disabled, $("confirm").disabled] = [!shown.is_corrected, !isCounted || shown.is_waiting];
    $("confirm").textContent = shown.is_checked ? "Next" : "This is right";
  }

  /** Resolves to whether it is checked. */
  confirm() {
    const { is_checked, stamp } = this.#shown;
    return is_checked || this.#step(this.#about("PUT", "verdict", { stamp }), this.#about("PUT", "verdict", { stamp: "" }));
  }

  get #history() {
    return new History(this.#shown.id, this.#state.question);
  }

  #isDoubtful({ score, is_removed }) {
    const { is_checked, confidence } = this.#shown; // Without a confidence, scores are no probabilities.
    return !is_removed && !is_checked && confidence !== undefined && score !== null && score < this.#state.doubtful_below;
  }

  #showTools(isCounted) {
    const isAsked = isCounted || this.#shown.is_waiting;
    const usable = { correct: isAsked, add: isAsked, example: this.#state.takes_examples, zone: this.#state.can_learn, move: true };
    const tool = [this.#tool, "correct", "example", "move"].find((name) => usable[name]);
    for (const button of $("tools").children) {
      [button.ariaPressed, button.disabled] = [button.dataset.tool === tool, !usable[button.dataset.tool]];
    }
    return tool;
  }

  #showAnswer(isCounted, mine) {
    const { error, is_waiting, subject, ignored } = this.#shown;
    const prompt = this.#state.takes_examples ? "Draw a box around one object" : "Type a question above";
    const count = isCounted && `${subject || "count"}: ${numberText(this.#shown)}`;
    [$("answer").textContent, $("answer").className] = [error || (is_waiting ? "Counting…" : count || prompt), error ? "problem" : ""];
    const [added, removed] = [mine?.also_adds.length, mine?.also_removes];
    const followed = (added || removed) && !this.#shown.is_checked && `${added ? "Added" : "Removed"} ${added || removed} more like it.`;
    const teaching = mine?.is_pending ? "Looking for more like it…" : mine && this.#state.problems.teaching;
    const usual = isCounted ? rangeText(this.#shown) : !error && !is_waiting && this.#state.takes_examples && "Or type a question above.";
    $("range").textContent = [ignored && `Ignored “${ignored}”.`, followed || teaching || usual].filter(Boolean).join(" ");
    $("only-mine").hidden = !followed;
  }

  #showLegend(kinds) {
    const { by_kind = [], marks } = this.#shown;
    const [doubtful, added] = [marks.filter((mark) => this.#isDoubtful(mark)).length, marks.filter(({ score }) => score === null).length];
    const swatch = (kind, className = "") => {
      const made = element("i", { className });
      made.style.setProperty("--colour", colourOf(kinds, kind));
      return made;
    };
    const entry = ([kind, number]) => element(kinds.length > 1 ? "button" : "span",
      { ariaPressed: kinds.length > 1 ? kind === this.#kind : null, onclick: () => ((this.#kind = kind), this.show()) },
      swatch(kind), `${kind} ${number}`);
    fill($("legend"), [by_kind, this.#kind, doubtful, added], () => [
      ...by_kind.map(entry),
      ...(doubtful ? [element("span", {}, swatch(this.#kind, "doubtful"), `${doubtful} doubtful`)] : []),
      ...(added ? [element("span", {}, swatch(this.#kind, "added"), `${added} added by you`)] : []),
    ]);
    $("doubtful").disabled = !doubtful;
  }

  #choose(tool) {
    this.#tool = tool;
    this.show();
  }

  /** Goes through the marks in reading order, from the one that was visited last, which may be gone by now. */
  #visit(turn, onlyDoubtful) {
    const marks = this.#shown.marks.filter((mark) => (onlyDoubtful ? this.#isDoubtful(mark) : !mark.is_removed));
    const band = ({ box }) => Math.floor((5 * (box[1] + box[3])) / this.#shown.size[1]);
    const order = (a, b) => turn * (band(a) - band(b) || a.box[0] - b.box[0] || a.box[1] - b.box[1]);
    const next = marks.sort(order).find((mark) => !this.#visited || order(mark, this.#visited) > 0);
    this.#visited = next;
    if (next) this.picture.goTo(next);
    else this.picture.viewport.fit();
  }

  #about(method, path, body = {}) {
    return [method, `/photographs/${this.#shown.id}/${path}`, { question: this.#state.question, ...body }];
  }

  #send(request) {
    return this.#act((send) => send(...request));
  }

  #step(request, undo, redo = request, id = "") {
    const key = [this.#shown.id, this.#state.question];
    return this.#act(async (send) => {
      await send(...request);
      new History(...key).add({ undo, redo, id });
    });
  }

  #edit(change) {
    if (this.#shown.number === undefined) return;
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const [undo, redo] = [true, false].map((is_undone) => this.#about("PATCH", `edits/${id}`, { is_undone }));
    this.#step(this.#about("PUT", `edits/${id}`, { ...change, teaches: $("teaches").checked }), undo, redo, id);
  }

  #sketch(change, undo) {
    if (!change.drop) this.#tool = undefined;
    this.#step(this.#about("PATCH", "sketch", change), this.#about("PATCH", "sketch", undo));
  }

  #go(way) {
    const key = [this.#shown.id, this.#state.question];
    this.#act((send) => new History(...key).go(way, send));
  }
}

// This tab's own steps in each photograph, for Undo and Redo. They outlast a reload, and no other tab sees them.

const MOST_STEPS = 1000;

/** A step is {undo, redo}, each a request: [method, path, body]. */
export class History {
  #key; #done; #undone;

  constructor(photograph, question) {
    this.#key = JSON.stringify([photograph, question]);
    [this.#done, this.#undone] = JSON.parse(sessionStorage.getItem(this.#key)) ?? [[], []];
  }

  get last() { return this.#done.at(-1); }
  get canRedo() { return this.#undone.length > 0; }

  add(step) {
    [this.#done, this.#undone] = [[...this.#done, step].slice(-MOST_STEPS), []];
    this.#save();
  }

  /** `way` is "undo" or "redo". A step is used up only once `send` has done it. */
  async go(way, send) {
    const [from, to] = way === "undo" ? [this.#done, this.#undone] : [this.#undone, this.#done];
    if (!from.length) return;
    await send(...from.at(-1)[way]);
    to.push(from.pop());
    this.#save();
  }

  /** The steps that were taken with examples alone go on under their new name. */
  static name(photograph, question) {
    const [old, named] = [new History(photograph, ""), new History(photograph, question)];
    for (const { undo, redo } of [...old.#done, ...old.#undone]) undo[2].question = redo[2].question = question;
    [named.#done, named.#undone] = [old.#done, old.#undone];
    if (old.last || old.canRedo) named.#save();
    sessionStorage.removeItem(old.#key);
  }

  #save() {
    const save = () => sessionStorage.setItem(this.#key, JSON.stringify([this.#done, this.#undone]));
    try {
      save();
    } catch { // It is full, so other photographs' steps go.
      sessionStorage.clear();
      save();
    }
  }
}

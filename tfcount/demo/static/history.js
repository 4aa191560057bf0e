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

  /** Each returns the request that does it, if there is one. */
  undo() { return this.#move(this.#done, this.#undone)?.undo; }
  redo() { return this.#move(this.#undone, this.#done)?.redo; }

  #move(from, to) {
    const step = from.pop();
    if (step) to.push(step);
    this.#save();
    return step;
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

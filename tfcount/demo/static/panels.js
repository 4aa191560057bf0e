// Puts the server's state into words. All of a user's text goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);
const LEAST_TO_LEARN = 3;
const SURE = 0.5;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const percent = (share) => `${Math.round(100 * share)}%`;
const photographs = (number) => `${number} photograph${number === 1 ? "" : "s"}`;

export function numberText(photograph) {
  const { is_checked, capped, confidence, number } = photograph;
  return `${is_checked ? "" : capped ? "at least " : confidence < SURE ? "about " : ""}${number}`;
}

export function rangeText({ is_checked, count, number, confidence, low, high, ignored }) {
  if (is_checked) return `Checked by you.${count === number ? "" : ` The model counted ${count}.`}`;
  const range = low === high ? "" : `Very likely ${low} to ${high}. `;
  const sureness = confidence === undefined ? "" : `${range}${percent(confidence)} sure of the exact number.`;
  return sureness + (ignored ? ` Ignored “${ignored}”.` : "");
}

function summary(photograph) {
  const { name, error, is_waiting, is_checked, number, low, high, confidence } = photograph;
  if (error) return [element("small", { className: "failed" }, error.replace(`${name}: `, ""))];
  if (is_waiting || number === undefined) return [element("small", {}, is_waiting ? "Waiting…" : "Not counted")];
  const range = low === high ? "" : `${low} to ${high}, `;
  const note = is_checked ? "✓ Checked" : confidence === undefined ? "" : `${range}${percent(confidence)} sure`;
  return [element("b", {}, numberText(photograph)), element("small", { className: is_checked ? "checked" : "" }, note)];
}

const items = new Map();

/** Items are kept and moved, so that a click or the focus is not lost when news comes. */
export function showList(entries, chosen, choose) {
  const list = $("photographs");
  const ids = new Set(entries.map(({ id }) => id));
  for (const [id, { item }] of items) if (!ids.has(id) && items.delete(id)) item.remove();
  let next = list.firstElementChild;
  for (const photograph of entries) {
    const { id, name, is_readable } = photograph;
    if (!items.has(id)) {
      const image = is_readable ? [element("img", { loading: "lazy", alt: "", src: `/photographs/${id}/thumbnail` })] : [];
      const button = element("button", { title: name, onclick: () => choose(id) }, ...image, element("div"));
      items.set(id, { item: element("li", {}, button), button });
    }
    const own = items.get(id);
    const content = JSON.stringify({ ...photograph, marks: null, caption: null });
    if (own.content !== content) own.button.lastChild.replaceChildren(element("span", {}, name), ...summary(photograph));
    own.content = content;
    own.button.ariaCurrent = id === chosen;
    if (own.item === next) next = next.nextElementSibling;
    else list.insertBefore(own.item, next);
  }
  const readable = entries.filter(({ is_readable }) => is_readable);
  $("tally").textContent = `${readable.filter(({ is_checked }) => is_checked).length} of ${readable.length} checked`;
}

function lesson({ question, photographs: number, before, after, guess, is_kept }) {
  const rows = Object.entries({ Before: before, After: after, "A constant guess": guess }).map(([name, own]) =>
    element("tr", {}, element("th", {}, name),
      element("td", {}, `${own.absolute_error.toFixed(1)} (${percent(own.relative_error / 100)})`)));
  const outcome = is_kept ? "learned." : "left as it was, since learning did not count better.";
  return element("div", {},
    element("p", {}, element("b", {}, `“${question}”: `), outcome),
    element("p", { className: "hint" }, `Mean error on your ${photographs(number)}, each unseen when counted:`),
    element("table", {}, ...rows));
}

export function showOtherQuestions({ question, checked_questions }, ask) {
  const others = Object.entries(checked_questions).filter(([text]) => text !== question);
  if ($("others").dataset.content === JSON.stringify(others)) return;
  $("others").dataset.content = JSON.stringify(others);
  const buttons = others.map(([text, number]) => element("button", { onclick: () => ask(text) }, `${text} (${number})`));
  $("others").replaceChildren(...(others.length ? ["You have also checked:", ...buttons] : []));
}

let shownLearning;

export function showLearning({ checked, can_learn, is_learning, learning, problems }) {
  $("learn").disabled = !can_learn || is_learning || checked < LEAST_TO_LEARN;
  $("learn-hint").textContent = can_learn
    ? `${photographs(checked)} checked. Learning needs ${LEAST_TO_LEARN}, and does well with 10 to 30.`
    : "This kind of model cannot learn here.";
  $("learn-problem").textContent = problems.learning ?? "";
  if (shownLearning === learning?.model) return;
  shownLearning = learning?.model;
  $("learned").replaceChildren(...(learning ? [
    ...learning.subjects.map(lesson),
    ...learning.warnings.map((warning) => element("p", {}, warning)),
    element("p", { className: "hint" }, "The model is in ", element("code", {}, learning.model)),
  ] : []));
}

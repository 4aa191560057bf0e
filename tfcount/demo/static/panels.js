// Puts the server's state into words. All of a user's text goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);
const LEAST_TO_LEARN = 3;
const SURE = 0.5;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Fills an element anew only if its `content` has changed, so that a click or the focus is not lost. */
export function fill(place, content, make) {
  if (place.dataset.content === JSON.stringify(content)) return;
  place.dataset.content = JSON.stringify(content);
  place.replaceChildren(...make(content));
}

const percent = (share) => `${Math.round(100 * share)}%`;
const some = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const row = (heading, cell) => element("tr", {}, element("th", {}, heading), element("td", {}, cell));

export function numberText({ is_checked, is_corrected, capped, confidence, number }) {
  return `${is_checked || is_corrected ? "" : capped ? "at least " : confidence < SURE ? "about " : ""}${number}`;
}

export function rangeText({ is_checked, is_corrected, count, number, confidence, low, high }) {
  const model = count === number ? "" : ` The model counted ${count}.`;
  if (is_checked) return `Checked by you.${model}`;
  if (is_corrected) return `Corrected, and not yet checked.${model}`;
  const range = low === high ? "" : `Very likely ${low} to ${high}. `;
  return confidence === undefined ? "" : `${range}${percent(confidence)} sure of the exact number.`;
}

function summary(photograph, isCaptioning) {
  const { name, error, is_readable, is_waiting, is_checked, is_corrected, number, low, high, confidence } = photograph;
  const caption = (photograph.is_caption_unsure ? "Unsure: " : "") + (photograph.described ?? "No caption yet");
  if (isCaptioning && is_readable) return [element("small", {}, caption)];
  if (error) return [element("small", { className: "failed" }, error.replace(`${name}: `, ""))];
  if (is_waiting || number === undefined) return [element("small", {}, is_waiting ? "Waiting…" : "Not counted")];
  const doubt = confidence === undefined ? "" : low === high ? `${percent(confidence)} sure` : `${low} to ${high}`;
  const note = is_checked ? "✓ Checked" : is_corrected ? "Not yet checked" : doubt;
  return [element("b", {}, numberText(photograph)), element("small", { className: is_checked ? "checked" : "" }, note)];
}

const items = new Map();

/** Items are kept and moved. Under the pointer they keep their places. */
export function showList(entries, chosen, choose, isCaptioning) {
  const list = $("photographs");
  const [ids, holdsStill] = [new Set(entries.map(({ id }) => id)), list.matches(":hover") && matchMedia("(hover)").matches];
  for (const [id, { item }] of items) if (!ids.has(id) && items.delete(id)) item.remove();
  let next = list.firstElementChild;
  for (const photograph of entries) {
    const { id, name, is_readable } = photograph;
    if (!items.has(id)) {
      const image = is_readable ? [element("img", { loading: "lazy", alt: "", src: `/photographs/${id}/thumbnail` })] : [];
      const button = element("button", { title: name, onclick: () => choose(id) }, ...image, element("div"));
      items.set(id, { item: list.appendChild(element("li", {}, button)), button });
    }
    const { item, button } = items.get(id);
    const content = [{ ...photograph, marks: null, caption: null, edits: null }, isCaptioning];
    fill(button.lastChild, content, () => [element("span", {}, name), ...summary(photograph, isCaptioning)]);
    button.ariaCurrent = id === chosen;
    if (item === next) next = next.nextElementSibling;
    else if (!holdsStill) list.insertBefore(item, next);
  }
  const readable = entries.filter(({ is_readable }) => is_readable);
  const done = readable.filter((one) => (isCaptioning ? one.described : one.is_checked)).length;
  $("tally").textContent = `${done} of ${readable.length} ${isCaptioning ? "captioned" : "checked"}`;
}

export function showHandOver({ question, photographs, totals, checked_questions, lessons_from }, ask) {
  fill($("totals"), totals, () => totals.map(({ kind, count }) => row(kind, count.toLocaleString("en"))));
  const [first, left] = [totals[0], photographs.filter((one) => one.is_readable && one.number === undefined).length];
  $("totals-of").textContent = first
    ? `In ${some(first.photographs, "photograph")}, ${first.photographs_checked} checked.${left ? ` ${left} not counted.` : ""}`
    : "";
  $("spreadsheet").ariaDisabled = $("drawings").ariaDisabled = $("coco").ariaDisabled = !first;
  $("labels").ariaDisabled = !lessons_from;
  $("captions").ariaDisabled = !photographs.some(({ described }) => described);
  $("caption-all").disabled = photographs.every(({ described, is_readable }) => described || !is_readable);
  const button = ([text, number]) => element("button", { onclick: () => ask(text) }, `${text || "Examples"} (${number})`);
  fill($("others"), Object.entries(checked_questions).filter(([text]) => text !== question), (others) =>
    others.length ? ["You have also checked: ", ...others.map(button)] : []);
}

export function showSketch({ question, photographs, shared, takes_examples }, { own_examples, own_zone, is_shared }) {
  const source = photographs.find(({ id }) => id === shared.examples_in);
  const here = [own_examples.length && some(own_examples.length, "example"), own_zone.length && "a zone"].filter(Boolean);
  const all = [source && `the examples in ${source.name}`, shared.has_zone && "a zone"].filter(Boolean);
  const said = [here.length && `Here: ${here.join(" and ")}.`, all.length && `In all that were not yet checked: ${all.join(" and ")}.`].filter(Boolean);
  $("sketched").textContent = said.join(" ") || `None yet. Draw with ${takes_examples ? "Example or " : ""}Zone.`;
  [$("share").hidden, $("clear").hidden] = [!here.length || is_shared || photographs.length < 2, !here.length];
  [$("unshare").hidden, $("teaching").hidden] = [!all.length, !takes_examples];
  $("naming").hidden = !!question || photographs.every(({ number }) => number === undefined);
}

function lesson({ question, photographs, before, after, guess, is_kept }) {
  const rows = Object.entries({ Before: before, After: after, "A constant guess": guess }).map(([name, own]) =>
    row(name, `${own.absolute_error.toFixed(1)} (${percent(own.relative_error / 100)})`));
  const outcome = is_kept ? "learned." : "left as it was, since learning did not count better than the model in use.";
  return element("div", {},
    element("p", {}, element("b", {}, `“${question}”: `), outcome),
    element("p", { className: "hint" }, `Mean error on your ${some(photographs, "photograph")}, each unseen when counted:`),
    element("table", {}, ...rows));
}

export function showLearning(state) {
  const { checked_questions, lessons_from, can_learn, is_learning, learning, problems, model, models, model_path } = state;
  const hasOthers = Math.max(...Object.values(checked_questions)) > lessons_from;
  [$("learn").hidden, $("learning").hidden] = [is_learning, !is_learning];
  $("learn").disabled = !can_learn || lessons_from < LEAST_TO_LEARN;
  $("learn-hint").textContent = can_learn
    ? `${some(lessons_from, "photograph")} to learn from. It needs ${LEAST_TO_LEARN}, and does well with 10 to 30.` +
      (hasOthers ? " Those with a zone, or without a name, teach nothing." : "")
    : "This kind of model cannot learn here.";
  [$("stage").textContent, $("learnt").value] = [`${state.doing}: ${percent(state.part)}`, state.part];
  $("learn-problem").textContent = problems.learning ?? "";
  fill($("learned"), [learning, model_path], () => [
    ...(learning?.subjects.map(lesson) ?? []),
    ...(learning?.warnings.map((warning) => element("p", {}, warning)) ?? []),
    ...(model ? [element("p", { className: "hint" }, "The model in use is in ", element("code", {}, model_path))] : []),
  ]);
  fill($("model"), [models, model], () => models.map(([folder, name]) => new Option(name, folder, false, folder === model)));
  $("model").disabled = is_learning;
}

// The page's controls. The server holds all the work, and the page shows what it says.

import { $, element, numberText, rangeText, showLearning, showList, showOtherQuestions } from "./panels.js";
import { Picture } from "./picture.js";
import { droppedFiles, request, upload } from "./server.js";

const POLL_MS = 400;

let state = { revision: -1, photographs: [] };
let chosen = location.hash.slice(1); // Empty while the page follows the least sure photograph
let shown; // The photograph in view
let word = -1, undoable = [], uploading = "", isDown = false;
let queue = Promise.resolve(), newest = 0;

const picture = new Picture($("picture"), () => pin(shown.id), correct, () => $("only-add").checked);
const isCaptioning = () => document.body.classList.contains("captions");

/** Runs a person's actions in order, and shows the outcome. */
function act(action, place = "problem") {
  queue = queue.then(async () => {
    $("problem").textContent = "";
    try {
      await action();
      await refresh(true);
    } catch (error) {
      $(place).textContent = error.message;
    }
  });
}

async function refresh(evenWithoutNews, id = chosen || shown?.id || "") {
  const turn = evenWithoutNews ? ++newest : newest;
  const query = new URLSearchParams({ chosen: id, revision: evenWithoutNews ? -1 : state.revision });
  const news = await request("GET", `/state?${query}`);
  if (!news || turn !== newest) return;
  if (news.question !== state.question) $("question").value = news.question;
  state = news;
  if (!state.photographs.some((one) => one.id === chosen)) chosen = "";
  const wanted = state.photographs.find((one) => (chosen ? one.id === chosen : one.is_readable)) ?? state.photographs[0];
  if (wanted && wanted.id !== id) return refresh(true, wanted.id); // Only the one that was named has its marks.
  const isAnother = wanted?.id !== shown?.id;
  if (isAnother || wanted?.model !== shown?.model || wanted?.question !== shown?.question) [word, undoable] = [-1, []];
  shown = wanted;
  if (shown && isCaptioning() && !shown.caption && !state.doing && !state.problems.captioning) askForCaption();
  show();
}

async function poll() {
  try {
    await refresh(isDown);
    if (isDown) $("problem").textContent = "";
    isDown = false;
  } catch (error) {
    [isDown, $("problem").textContent] = [true, error.message];
  }
  setTimeout(poll, POLL_MS);
}

function show() {
  const { photographs, problems } = state;
  [$("welcome").hidden, $("work").hidden, $("start-over").hidden] = [!!shown, !shown, !shown];
  $("question-problem").textContent = problems.question ?? problems.counting ?? "";
  showProgress();
  showList(photographs, shown?.id, choose);
  showLearning(state);
  showOtherQuestions(state, ask);
  const hasCounts = photographs.some(({ number }) => number !== undefined);
  $("spreadsheet").ariaDisabled = $("drawings").ariaDisabled = !hasCounts;
  $("labels").ariaDisabled = !state.checked;
  if (!shown) return;
  $("name").textContent = shown.name;
  $("frame").hidden = !shown.is_readable;
  if (shown.is_readable) picture.show(shown);
  (isCaptioning() ? showCaption : showCount)();
}

function showProgress() {
  const total = state.photographs.filter(({ is_readable }) => is_readable).length;
  const done = total - state.photographs.filter(({ is_waiting }) => is_waiting).length;
  const isCounting = !uploading && state.doing.startsWith("Counting");
  $("doing").textContent = uploading || state.doing + (isCounting ? ` (${Math.min(done + 1, total)} of ${total})` : "");
  $("progress").hidden = !$("doing").textContent;
  if (isCounting && total) $("progress").value = (done + state.part) / total;
  else $("progress").removeAttribute("value");
}

function showAnswer(text, isProblem, note = "") {
  [$("answer").textContent, $("answer").className, $("range").textContent] = [text, isProblem ? "problem" : "", note];
}

function showCount() {
  const isCounted = shown.number !== undefined;
  const kinds = isCounted ? shown.subject.split(", ") : [];
  if (isCounted) {
    const of = (kind) => `${kind} ${shown.marks.filter((mark) => mark.label === kind && !mark.is_removed).length}`;
    const parts = kinds.length > 1 ? `${kinds.map(of).join(", ")}. ` : "";
    showAnswer(`${shown.subject || "count"}: ${numberText(shown)}`, false, parts + rangeText(shown));
  } else {
    showAnswer(shown.error || (shown.is_waiting ? "Counting…" : "Type a question above"), shown.error);
  }
  picture.mark(isCounted ? shown.marks : null, kinds);
  if (kinds.join() !== [...$("kind").options].map(({ value }) => value).join()) {
    $("kind").replaceChildren(...kinds.map((kind) => new Option(kind, kind)));
  }
  $("kind").hidden = kinds.length < 2;
  [$("undo").disabled, $("reset").disabled, $("confirm").disabled] = [!undoable.length, !shown.is_checked, !isCounted];
  $("confirm").textContent = shown.is_checked ? "Next" : "This is right";
}

function showCaption() {
  const words = shown.caption?.words ?? [];
  const problem = shown.is_readable ? !shown.caption && state.problems.captioning : shown.error;
  showAnswer(problem || (shown.caption?.caption ?? "Describing…"), problem);
  if ($("words").dataset.caption !== (shown.caption?.caption ?? "")) {
    $("words").dataset.caption = shown.caption?.caption ?? "";
    const light = (index) => () => ((word = word === index ? -1 : index), showCaption());
    $("words").replaceChildren(...words.map((one, index) => element("button", { onclick: light(index) }, one.word)));
  }
  [...$("words").children].forEach((button, index) => (button.ariaPressed = index === word));
  picture.light(words[word]?.box);
}

function pin(id) {
  chosen = id;
  history.replaceState(null, "", `#${id}`);
}

function choose(id) {
  pin(id);
  act(() => isCaptioning() && askForCaption());
}

function askForCaption() {
  const photograph = state.photographs.find(({ id }) => id === (chosen || shown?.id));
  return photograph?.is_readable && request("POST", `/photographs/${photograph.id}/caption`);
}

/** The request leaves at once, so that a reload cannot lose it. */
function correct(change, isUndoable = true) {
  const { id, model, question, is_checked: wasChecked } = shown;
  pin(id);
  const sent = request("POST", `/photographs/${id}/corrections`, { question, model, label: $("kind").value, ...change });
  sent.catch(() => {}); // `act` reports it.
  act(async () => {
    const { last } = await sent;
    if (isUndoable) undoable.push({ toggle: change.toggle ?? last, is_checked: wasChecked || !!undoable.length });
  });
}

async function addFiles(pairs) {
  const problems = [];
  let id;
  for (const [index, [name, file]] of pairs.entries()) {
    uploading = `Adding ${name} (${index + 1} of ${pairs.length})`;
    showProgress();
    id = await upload(name, file).catch((error) => void problems.push(`${name}: ${error.message}`));
  }
  uploading = "";
  if (pairs.length === 1 && id) pin(id);
  if (!state.question && !$("question").value) $("question").focus();
  act(async () => {
    await refresh(true);
    if (problems.length) throw new Error(problems[0] + (problems[1] ? ` ${problems.length - 1} more were not added.` : ""));
  });
}

function ask(question) {
  act(() => request("PUT", "/question", { question }), "question-problem");
}

$("ask").onsubmit = (event) => (event.preventDefault(), ask($("question").value));
$("add").onclick = $("choose").onclick = () => $("files").click();
$("files").onchange = ({ target }) => {
  addFiles([...target.files].map((file) => [file.name, file]));
  target.value = "";
};
document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dropping"));
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = async (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  addFiles(await droppedFiles(event.dataTransfer));
};
for (const button of document.querySelectorAll("[data-example]")) {
  const { example, question } = button.dataset;
  button.onclick = async () => {
    await addFiles([[example, await (await fetch(`/static/${example}`)).blob()]]);
    if (!isCaptioning()) ask(question);
  };
}
for (const tab of [$("count-tab"), $("caption-tab")]) {
  tab.onclick = () => {
    const isOn = document.body.classList.toggle("captions", tab === $("caption-tab"));
    [$("count-tab").ariaSelected, $("caption-tab").ariaSelected] = [!isOn, isOn];
    choose(shown?.id ?? "");
  };
}
$("undo").onclick = () => undoable.length && correct(undoable.pop(), false);
$("reset").onclick = () => {
  if (!confirm("Forget your corrections of this photograph?")) return;
  undoable = [];
  correct({ is_checked: false }, false);
};
$("confirm").onclick = ({ detail: clicks }) => {
  if (clicks > 1) return; // A double click would confirm the next photograph unseen.
  if (!shown.is_checked) correct({}, false);
  const next = state.photographs.find((one) => one.id !== shown.id && one.number !== undefined && !one.is_checked);
  if (next) choose(next.id);
};
$("zoom-in").onclick = () => picture.zoomBy(2);
$("zoom-out").onclick = () => picture.zoomBy(1 / 2);
$("remove").onclick = () => {
  const { id, name, is_readable } = shown;
  if (!is_readable || confirm(`Remove ${name}, with any corrections of it?`)) act(() => request("DELETE", `/photographs/${id}`));
};
$("start-over").onclick = () => {
  const warning = "Remove all photographs and corrections from this page? Learned models stay in their folders.";
  if (confirm(warning)) act(() => request("DELETE", "/photographs"));
};
$("learn").onclick = () => act(() => request("POST", "/learning"));

poll();

// The page's controls. The server holds all the work, and the page shows what it says.

import { Corrector } from "./correcting.js";
import { History } from "./history.js";
import { $, element, fill, showHandOver, showLearning, showList, showSketch } from "./panels.js";
import { droppedFiles, request, upload } from "./server.js";

const POLL_MS = 400, EAGER_POLL_MS = 60, PROBLEM_MS = 8000;

let state = { revision: -1, photographs: [] };
let chosen = location.hash.slice(1), shown; // The photograph that is wanted, and the one in view
let word = -1, uploading = "", notice = "", isDown = false;
let queue = Promise.resolve(), newest = 0, nextPoll, problemEnds;

const corrector = new Corrector(act);
const isCaptioning = () => document.body.classList.contains("captions");

/** Runs a person's actions in order, and shows the outcome. Resolves to whether this one succeeded. */
function act(action) {
  const done = queue.then(() => action(request));
  queue = done.catch(() => {});
  return done.then(() => (say(""), poll(true), true), (error) => (say(error.message), poll(true), false));
}

function say(problem) {
  $("problem").textContent = problem;
  clearTimeout(problemEnds);
  if (!isDown) problemEnds = setTimeout(() => ($("problem").textContent = ""), PROBLEM_MS);
}

/** Without a revision, it also tells the server that this tab's photograph comes first. */
async function refresh(isUsed) {
  const [turn, id] = [isUsed ? ++newest : newest, chosen];
  const news = await request("GET", `/state?${new URLSearchParams({ chosen: id, ...(!isUsed && { revision: state.revision }) })}`);
  if (!news || turn !== newest || id !== chosen) return;
  if (news.question !== state.question) $("question").value = news.question;
  state = news;
  const { photographs } = state;
  const wanted = photographs.find((one) => one.id === id) ?? photographs.find((one) => one.is_readable) ?? photographs[0];
  if (wanted && wanted.id !== id) return choose(wanted.id); // Only the one that was named has its marks.
  if (wanted?.id !== shown?.id) word = -1;
  shown = wanted;
  show();
}

async function poll(isUsed = false) {
  try {
    await refresh(isUsed || isDown);
    if (isDown) say("");
    isDown = false;
  } catch (error) {
    isDown = true;
    say(error.message);
  }
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, !isDown && shown?.edits?.some(({ is_pending }) => is_pending) ? EAGER_POLL_MS : POLL_MS);
}

function show() {
  const { photographs, problems } = state;
  [$("welcome").hidden, $("work").hidden, $("start-over").hidden] = [!!shown, !shown, !shown];
  $("question-problem").textContent = problems.question ?? problems.counting ?? "";
  const notices = [...state.notices, notice].filter(Boolean);
  fill($("notices").firstChild, notices, () => notices.map((text) => element("p", {}, text)));
  $("notices").hidden = !notices.length;
  showProgress();
  showList(photographs, shown?.id, choose, isCaptioning());
  showLearning(state);
  showHandOver(state, ask);
  if (!shown) return;
  $("name").textContent = shown.name;
  $("frame").hidden = !shown.is_readable;
  if (shown.is_readable) corrector.picture.show(shown);
  showSketch(state, shown);
  if (isCaptioning()) showCaption();
  else corrector.show(state, shown);
}

function showProgress() {
  const total = state.photographs.filter(({ is_readable }) => is_readable).length;
  const done = total - state.photographs.filter(({ is_waiting }) => is_waiting).length;
  const isCounting = !uploading && state.doing.startsWith("Counting");
  const doing = state.is_learning ? `Learning: ${Math.round(100 * state.part)}%` : state.doing;
  $("doing").textContent = uploading || doing + (isCounting ? ` (${Math.min(done + 1, total)} of ${total})` : "");
  $("progress").hidden = !$("doing").textContent;
  if (state.is_learning) $("progress").value = state.part;
  else if (isCounting && total) $("progress").value = (done + state.part) / total;
  else $("progress").removeAttribute("value");
}

function showCaption() {
  const words = shown.caption?.words ?? [];
  const problem = shown.is_readable ? !shown.caption && state.problems.captioning : shown.error;
  [$("answer").textContent, $("answer").className] = [problem || (shown.caption?.caption ?? "Describing…"), problem ? "problem" : ""];
  const doubt = shown.caption?.unsure ? "Unsure: this may not be what the photograph shows." : "";
  [$("range").textContent, $("only-mine").hidden, $("how").textContent] = [doubt, true, "Choose a word to see where it came from."];
  const light = (index) => () => ((word = word === index ? -1 : index), showCaption());
  fill($("words"), words, () => words.map((one, index) => element("button", { onclick: light(index) }, one.word)));
  [...$("words").children].forEach((button, index) => (button.ariaPressed = index === word));
  corrector.picture.use("move", false);
  corrector.picture.lightRegion(words[word]?.box);
}

function choose(id) {
  chosen = id;
  history.replaceState(null, "", `/#${id}`); // That also takes the token out of the address.
  act(() => isCaptioning() && request("PUT", "/captions", [id]));
}

function step(turn) {
  const at = state.photographs.findIndex(({ id }) => id === chosen);
  choose(state.photographs.at((at + turn) % state.photographs.length).id);
}

/** One file that is chosen by itself is tried whatever its name. */
async function addFiles(pairs) {
  const problems = [];
  let id;
  await act(async () => {
    const sorted = pairs.length > 1 && (await request("POST", "/files", pairs.map(([name]) => name)));
    const wanted = new Set(sorted.photographs);
    if (sorted) [pairs, notice] = [pairs.filter(([name]) => wanted.has(name)), sorted.left_out];
  });
  for (const [index, [name, file]] of pairs.entries()) {
    uploading = `Adding ${name} (${index + 1} of ${pairs.length})`;
    showProgress();
    id = await upload(name, file).catch((error) => void problems.push(error.message));
  }
  uploading = "";
  if (problems.length) notice = `${notice} ${problems[0]}${problems[1] ? ` ${problems.length - 1} more were not added.` : ""}`;
  choose((pairs.length === 1 && id) || chosen);
}

function ask(question) {
  $("question").blur(); // Or Ctrl+Z would go to its text.
  return act(() => request("PUT", "/question", { question }));
}

function onKey(event) {
  const [key, { target, ctrlKey, metaKey, shiftKey, altKey }] = [event.key.toLowerCase(), event];
  const isTyping = target.matches("select, form input") && !(target === $("question") && target.value === state.question && (ctrlKey || metaKey));
  if (!shown || isTyping || altKey) return;
  const counting = !isCaptioning() && { ...corrector.keys, y: () => !event.repeat && $("confirm").click() };
  const keys = ctrlKey || metaKey
    ? counting && { z: () => $(shiftKey ? "redo" : "undo").click(), y: () => $("redo").click() }
    : { ...counting, "[": () => step(-1), "]": () => step(1) };
  if (!keys[key]) return;
  event.preventDefault();
  keys[key](shiftKey ? -1 : 1);
}

addEventListener("keydown", onKey);
addEventListener("focus", () => poll(true));
$("photographs").onpointerleave = () => shown && show();
$("ask").onsubmit = (event) => (event.preventDefault(), ask($("question").value));
$("naming").onsubmit = (event) => {
  event.preventDefault();
  const question = $("noun").value.trim();
  $("noun").blur();
  act(async () => {
    await request("PUT", "/name", { question });
    for (const { id } of state.photographs) History.name(id, question);
  });
};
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
    choose(chosen);
  };
}
$("confirm").onclick = async ({ detail: clicks }) => {
  if (clicks > 1 || !(await corrector.confirm())) return; // A double click would confirm the next photograph unseen.
  const next = state.photographs.find((one) => one.id !== shown.id && one.is_readable && !one.is_checked);
  if (next) choose(next.id);
};
$("remove").onclick = () => {
  const { id, name, is_readable } = shown;
  if (!is_readable || confirm(`Remove ${name}, with any corrections of it?`)) act(() => request("DELETE", `/photographs/${id}`));
};
$("start-over").onclick = () => {
  const lesson = state.model ? ` Lesson ${state.model} stays in use, until you choose another model.` : "";
  if (!confirm(`Remove all photographs and corrections from this page?${lesson}`)) return;
  act(async () => {
    await request("DELETE", "/photographs");
    notice = lesson.trim();
    sessionStorage.clear();
  });
};
$("dismiss").onclick = () => ((notice = ""), act(() => request("DELETE", "/notices")));
$("unshare").onclick = () => act(() => request("DELETE", "/sketch"));
$("caption-all").onclick = () => act(() => request("PUT", "/captions", state.photographs.map(({ id }) => id)));
$("model").onchange = ({ target }) => act(() => request("PUT", "/model", { folder: target.value }));
$("learn").onclick = () => act(() => request("POST", "/learning"));
$("cancel").onclick = () => act(() => request("DELETE", "/learning"));

choose(chosen);

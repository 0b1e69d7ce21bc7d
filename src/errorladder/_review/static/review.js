// The server holds the truth. Each action is sent at once, and the page shows what comes back.
// Actions run one after another, so quick keys act on the row that they were meant for.

import { choiceView, element, itemView } from "./views.js";

const KEYS = "1234567890qwertyiop";
const POLL_MILLISECONDS = 2000;
const WORDS = {
  tags: {
    title: "Tag mistakes",
    question: "Why is this a mistake? Choose any number of tags.",
    typed: "New tag",
    hint: "A row counts once you tag it or move on. After adding a tag, look back for earlier rows that deserve it.",
  },
  labels: {
    title: "Check labels",
    question: "What is the right label?",
    typed: "Another class",
    hint: "The sample mixes suspects with rows that the model got right. Your data is never changed.",
  },
  blind: {
    title: "Answer blind",
    question: "What is your answer?",
    typed: "Type an answer",
    hint: "Labels and predictions are hidden. The score shows once every row is answered.",
  },
};

const $ = (id) => document.getElementById(id);
const review = await (await fetch("review")).json();
const { mode, classes } = review;
let state, item, place, totalsOf, isFinished;
let queue = Promise.resolve();
let waiting = 0;

function enqueue(action) {
  if (isFinished) return;
  waiting += 1;
  document.body.ariaBusy = "true";
  queue = queue.then(action).catch(complain).finally(() => {
    waiting -= 1;
    document.body.ariaBusy = String(waiting > 0);
  });
}

function complain(error) {
  $("status").textContent = "Not saved";
  $("problem").hidden = false;
  $("problem").textContent = error instanceof TypeError
    ? "The review has stopped, so that was not saved. All that came before is safe: start it again and open its new address."
    : error.message;
}

async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function send(path, body) {
  state = await ask(path, { method: "POST", body, headers: { "Content-Type": "application/json" } });
  $("problem").hidden = true;
  $("status").textContent = "Saved";
  draw();
}

const change = (values) => send("change", JSON.stringify({ place, ...values }));

async function go(to) {
  to = Math.max(0, Math.min(to, state.entries.length - 1));
  if (to === place) return;
  item = await ask(`items/${to}`);
  place = to;
  history.replaceState(null, "", `#${place + 1}`);
  for (const audio of document.querySelectorAll("audio")) URL.revokeObjectURL(audio.src);
  $("item").replaceChildren(...itemView(item));
  $("comment").value = state.entries[place].comment;
  draw();
}

async function next() {
  if (mode === "tags" && !state.entries[place].done) await change({ done: true });
  const skipped = state.entries.findIndex((entry) => !entry.done);
  await go(place + 1 < state.entries.length || skipped < 0 ? place + 1 : skipped);
}

async function answer(text) {
  await change({ answer: text });
  await next();
}

async function undo() {
  await send("undo");
  if (state.undone === null) $("status").textContent = "Nothing to undo";
  else await go(state.undone);
}

function choices() {
  const entry = state.entries[place];
  if (mode === "tags") {
    return state.tags.map((tag, at) => {
      const isOn = entry.tags.includes(tag);
      return { key: KEYS[at], text: tag, isOn, act: () => change({ tags: { [tag]: !isOn }, done: true }) };
    });
  }
  const fits = classes.length <= KEYS.length;
  const areDigits = fits && classes.every((name) => /^\d$/.test(name));
  const names = fits ? classes : [...new Set([item.label, item.suggested, entry.answer])].filter(Boolean);
  const noteOf = (name) => (name === item.label ? "label ↵" : name === item.suggested ? "suggested" : "");
  return [
    ...names.map((name, at) => ({ key: areDigits ? name : KEYS[at], text: name, note: noteOf(name), said: name })),
    { key: "x", text: "Cannot tell", said: "" },
  ].map((choice) => ({ ...choice, isOn: entry.answer === choice.said, act: () => answer(choice.said) }));
}

function draw() {
  const { entries } = state;
  const done = entries.filter((entry) => entry.done).length;
  $("place").textContent = `Row ${place + 1} of ${entries.length}`;
  $("count").textContent = done === entries.length ? "All done" : `${done} done`;
  $("choices").replaceChildren(...choices().map((choice, at) =>
    choiceView({ ...choice, pick: () => enqueue(() => choices()[at].act()) })));
  if (document.activeElement !== $("comment")) $("comment").value = entries[place].comment;
  if (mode !== "tags" && !classes.length) $("typed").placeholder = entries[place].answer || WORDS[mode].typed;
  $("map").replaceChildren(...entries.map((entry, at) => element("button", {
    title: `Row ${at + 1}`,
    tabIndex: -1,
    className: [entry.done && "done", mode === "tags" && entry.tags.length && "tagged", at === place && "here"]
      .filter(Boolean).join(" "),
    onclick: () => enqueue(() => go(at)),
  })));
  drawTotals();
}

let isTotalling = false;
async function drawTotals() {
  const wanted = JSON.stringify(state.entries);
  if (isTotalling || wanted === totalsOf) return;
  isTotalling = true;
  const response = await fetch("totals").catch(() => null);
  // The one piece of markup on the page: the report's own template, which escapes all text.
  if (response?.ok) $("totals").innerHTML = await response.text();
  [totalsOf, isTotalling] = [wanted, false];
  drawTotals();
}

// Takes in what other tabs have done.
async function refresh() {
  const fresh = await ask("state").catch(() => state);
  if (JSON.stringify([fresh.tags, fresh.entries]) === JSON.stringify([state.tags, state.entries])) return;
  state = fresh;
  draw();
}

let savedComment = "";
function saveComment() {
  const [comment, at] = [$("comment").value, place];
  if (comment !== savedComment) enqueue(() => change({ place: at, comment }));
  savedComment = comment;
}

function submitTyped() {
  const text = $("typed").value.trim();
  $("typed").value = "";
  if (classes.length || mode === "tags") $("typed").blur();
  if (text) enqueue(() => (mode === "tags" ? change({ tags: { [text]: true }, done: true }) : answer(text)));
}

function press(event) {
  const key = event.key.toLowerCase();
  if (event.isComposing) return;
  if (event.target.matches("input")) {
    if (key === "enter" && event.target === $("typed")) submitTyped();
    else if (key === "enter" || key === "escape") event.target.blur();
    return;
  }
  const isUndo = (event.ctrlKey || event.metaKey) && key === "z";
  if (event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
  if (event.target.matches("button, audio") && (key === "enter" || key === " ")) return;
  const audio = document.querySelector("audio");
  if (key === "n" || key === "c") $(key === "n" ? "typed" : "comment").focus();
  else if (key === " " && audio) audio.paused ? audio.play() : audio.pause();
  else if (key === "u" || isUndo) enqueue(undo);
  else if (key === "arrowleft") enqueue(() => go(place - 1));
  else if (event.repeat) return; // A held key must not mark rows that nobody saw.
  else if (key === "enter" && mode === "labels") enqueue(() => answer(state.entries[place].answer ?? item.label));
  else if (key === "enter" || key === "arrowright") enqueue(next);
  else if (`${KEYS}x`.includes(key)) enqueue(() => choices().find((choice) => choice.key === key)?.act());
  else return;
  event.preventDefault();
}

$("title").textContent = [WORDS[mode].title, review.set, review.rater].filter(Boolean).join(" · ");
$("question").textContent = WORDS[mode].question;
$("hint").textContent = WORDS[mode].hint;
$("typed").placeholder = $("typed").ariaLabel = WORDS[mode].typed;
$("remark").hidden = mode === "blind";
$("typed").parentElement.hidden = mode !== "tags" && classes.length > 0 && classes.length <= KEYS.length;
if (mode !== "tags") $("classes").append(...classes.map((value) => element("option", { value })));

let typingPause;
$("comment").onfocus = () => (savedComment = $("comment").value);
$("comment").onblur = () => (clearTimeout(typingPause), saveComment());
$("comment").oninput = () => (clearTimeout(typingPause), (typingPause = setTimeout(saveComment, 600)));
$("back").onclick = () => enqueue(() => go(place - 1));
$("next").onclick = () => enqueue(next);
$("undo").onclick = () => enqueue(undo);
$("export").onclick = () => enqueue(() => element("a", { href: "sheet", download: "" }).click());
$("import").onclick = () => $("sheet").click();
$("sheet").onchange = () => {
  const [file] = $("sheet").files;
  $("sheet").value = "";
  enqueue(async () => {
    await send("sheet", file);
    $("status").textContent = `Rows imported: ${state.imported}`;
  });
};
$("finish").onclick = () => enqueue(async () => {
  await send("finish");
  isFinished = true;
  $("desk").inert = true;
  $("status").textContent = "Finished and saved. You can close this tab.";
});
// A clicked button gives up the focus, so that Enter and Space keep their meaning.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("keydown", press);
setInterval(() => document.hidden || waiting || enqueue(refresh), POLL_MILLISECONDS);
addEventListener("focus", () => enqueue(refresh));

enqueue(async () => {
  state = await ask("state");
  await go(Number(location.hash.slice(1)) - 1 >= 0
    ? parseInt(location.hash.slice(1), 10) - 1
    : state.entries.findIndex((entry) => !entry.done));
});

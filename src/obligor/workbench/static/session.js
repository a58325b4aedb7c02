// Talks to the server, and puts its answers on the page. Nothing is computed here.
import { arrangeColumns } from "./columns.js";
import { all, keepingFocus, one, say } from "./page.js";
import { drawPeriods } from "./periods.js";

export const shown = { name: null, revision: -1, state: {}, cardRevision: -1, reasonsGiven: 0 };
const UNREACHABLE = "The workbench has stopped, so nothing more can be changed or saved from this page.";

export async function ask(path, body) {
  const posted = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(path, body && posted);
    if (response.headers.get("Content-Type") === "application/json") return await response.json();
    return { refusal: response.status === 403 ? await response.text() : "Something failed. The terminal has the details." };
  } catch {
    return { refusal: UNREACHABLE };
  }
}

// Requests wait their turn, and each is worded only then, from the page as the last one left it.
let queue = Promise.resolve();
let waiting = 0;

export function inTurn(work) {
  setBusy(+1);
  const done = queue.then(work).finally(() => setBusy(-1));
  queue = done.catch(reportError);
  return done;
}

function setBusy(step) {
  waiting += step;
  document.body.toggleAttribute("data-busy", waiting > 0);
}

export function send(path, wording = () => ({})) {
  return inTurn(async () => {
    const body = wording();
    if (!body) return false;
    const answer = await ask(path, body);
    say(answer.refusal);
    // A refused edit changes nothing, so the page goes back to what the server holds.
    show(answer.refusal && answer.state ? await ask("column", { column: shown.name ?? first() }) : answer);
    return !answer.refusal;
  });
}

const first = () => document.body.dataset.first;
export const open = (column) => send("column", () => ({ column }));

// A click is about the column that was on screen. A key may be pressed ahead of the page, so its
// command is a function, and is about the column that is open when its turn comes.
export function edit(command) {
  const clicked = shown.name;
  return send("edit", () => {
    const [own, column] = typeof command === "function" ? [command(), shown.name] : [command, clicked];
    return own && { column, revision: shown.revision, ...own };
  });
}

export function explain(column, reason) {
  return inTurn(async () => {
    const answer = await ask("reason", { column, reason });
    if (answer.refusal) say(answer.refusal);
    shown.reasonsGiven += 1;
    shown.cardRevision = -1;
    show(answer);
  });
}

export const checkState = () => inTurn(async () => show(await ask("state")));
export const settled = () => queue;

function show(answer) {
  if (!answer.state) return;
  if (answer.column) showColumn(answer);
  showState(answer.state);
  if (shown.cardRevision !== answer.state.revision) refit();
}

function showColumn({ name, column, state }) {
  const pane = one("#column");
  if (name !== shown.name) pane.scrollTop = 0;
  Object.assign(shown, { name, revision: state.revision });
  const chart = one("#periods");
  keepingFocus(() => (pane.innerHTML = column));
  drawPeriods(chart);
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  arrangeColumns(name);
}

function showState(state) {
  shown.state = state;
  one("#undo").disabled = !state.undo;
  one("#redo").disabled = !state.redo;
  if (one("#save")) one("#save").disabled = !state.unsaved;
  one("#conflict").hidden = !state.changedOnDisk;
  one("#unsaved").textContent = state.unsaved ? `${state.unsaved} unsaved change${state.unsaved > 1 ? "s" : ""}` : "";
}

let isRefitting = false;

// One fit runs at a time, beside the edits. If they have moved on when it ends, another starts.
async function refit() {
  if (isRefitting) return;
  isRefitting = true;
  document.body.toggleAttribute("data-refitting", true);
  const { reasonsGiven } = shown;
  const answer = await ask("refit", { column: shown.name });
  await inTurn(async () => {
    isRefitting = false;
    if (answer.refusal) say(answer.refusal);
    if (answer.card) await showRefit(answer, reasonsGiven);
    document.body.toggleAttribute("data-refitting", isRefitting);
  });
}

async function showRefit(answer, reasonsGiven) {
  const { state } = answer;
  if (!state.fitted || state.revision < shown.state.revision || reasonsGiven !== shown.reasonsGiven) {
    refit();
    return;
  }
  shown.cardRevision = state.revision;
  keepingFocus(() => {
    one("#columns").innerHTML = answer.columns;
    one("#card").innerHTML = answer.card;
    arrangeColumns(shown.name);
  });
  if (answer.name !== shown.name) return show(await ask("column", { column: shown.name }));
  if (state.revision !== shown.revision) return show(answer);
  // Only what rests on the card is replaced, so that typing or dragging goes on undisturbed.
  const fresh = document.createElement("template");
  fresh.innerHTML = answer.column;
  keepingFocus(() => all("[data-late]", fresh.content).forEach((late) => document.getElementById(late.id)?.replaceWith(late)));
  showState(state);
}

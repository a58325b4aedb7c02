// Buttons, fields and dialogs.
import { all, on, one, say } from "./page.js";
import { ask, edit, explain, inTurn, open, send, settled, shown } from "./session.js";

function fill(part, dialog) {
  return inTurn(async () => {
    const answer = await ask(part);
    if (answer.refusal) return say(answer.refusal);
    one(`#${part}`).innerHTML = answer[part];
    one(dialog).showModal();
  });
}

async function write() {
  all("dialog[open]").forEach((dialog) => dialog.close());
  if (await send("save", () => ({ column: shown.name }))) {
    say(`Saved. Building ${document.body.dataset.file} now gives this card.`, false);
  }
}

export const ACTIONS = {
  undo: () => send("undo", () => shown.state.undo && {}),
  redo: () => send("redo", () => shown.state.redo && {}),
  help: () => one("#help-dialog").showModal(),
  points: () => fill("points", "#points-dialog"),
  close: () => one("dialog[open]").close(),
  confirm: write,
  async save() {
    if (document.activeElement.matches("input")) submit(document.activeElement);
    await settled();
    if (!shown.state.unsaved || !one("#save")) return;
    if (!shown.state.unexplained || one("#save-dialog").open) return write();
    await fill("changes", "#save-dialog");
    all("#changes input").find((field) => !field.value)?.focus();
  },
};

// Sends what a field holds, once.
export function submit(field) {
  const { action, subject, reason, sent, held } = field.dataset;
  if (held !== undefined || field.value === (sent ?? field.defaultValue)) return;
  field.dataset.sent = field.value;
  if (reason !== undefined) explain(reason, field.value);
  else if (action) edit({ action, subject, to: field.value });
}

on("click", "[data-do]", ({ dataset }) => ACTIONS[dataset.do]());
on("click", "[data-show]", ({ dataset }) => open(dataset.show));
on("click", "#message", () => say(null));
on("click", "button[data-action]", (button) => {
  edit({ action: button.dataset.action, bin: Number(button.closest("tr")?.dataset.bin ?? 0) });
});
on("focusout", "input", submit);
on("change", "select[data-action]", ({ dataset, selectedOptions: [option] }) => {
  const to = "position" in option.dataset ? Number(option.value) : option.value;
  edit({ action: dataset.action, subject: dataset.subject, to });
});

// A bin's row and its band in the picture light up together.
function light(element) {
  const bin = element.closest("tr[data-bin]")?.dataset.bin;
  all(".band").forEach((band) => band.classList.toggle("lit", band.dataset.band === bin));
}
on("pointerover", "#column", (_, event) => light(event.target));
on("focusin", "#column", (_, event) => light(event.target));

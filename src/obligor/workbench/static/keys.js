// Every edit by keyboard. The first table that matches the focus and has the key takes it.
import { ACTIONS, submit } from "./actions.js";
import { bestMatch, visibleColumns } from "./columns.js";
import { CUT_KEYS } from "./cuts.js";
import { CATEGORY_KEYS } from "./groups.js";
import { all, focusNeighbour, keyed, one, say } from "./page.js";
import { edit, open, send, settled, shown } from "./session.js";

function openNeighbour(step) {
  return send("column", () => {
    const names = visibleColumns().map((entry) => entry.dataset.show);
    const column = names[names.indexOf(shown.name) + step];
    return column && { column };
  });
}

const focusEntry = () => one("#columns [aria-current]")?.focus();
const onBin = (action) => (row) => edit({ action, bin: Number(row.dataset.bin) });
const command = (action) => () => edit(() => ({ action }));
const focus = (selector) => async () => {
  await settled();
  one(selector)?.focus();
};

const IN_FIELDS = [
  ["#search", {
    enter: (field) => bestMatch() && open(bestMatch()).then(() => field.blur()),
    arrowdown: () => visibleColumns()[0] && open(visibleColumns()[0].dataset.show).then(focusEntry),
    escape: (field) => {
      field.value = "";
      field.dispatchEvent(new Event("input"));
      field.blur();
    },
  }],
  ["#changes input", {
    enter: (field) => {
      const fields = all("#changes input");
      (fields[fields.indexOf(field) + 1] ?? one("[data-do=confirm]")).focus();
    },
  }],
  ["#column input", {
    enter: (field) => ("reason" in field.dataset ? field.blur() : submit(field)),
    escape: (field) => {
      field.value = field.dataset.sent ?? field.defaultValue;
      (field.closest("tr") ?? keyed("bin 0"))?.focus();
    },
  }],
  // Arrows on a closed list would make an edit of each option that they pass.
  ["#column select", {
    arrowup: (field) => field.showPicker(),
    arrowdown: (field) => field.showPicker(),
    escape: () => keyed("bin 0").focus(),
  }],
];

const ELSEWHERE = [
  [".cut", CUT_KEYS],
  [".chip", CATEGORY_KEYS],
  ["tr[data-bin]", {
    arrowup: (row) => focusNeighbour(all("tr[data-bin]"), row, -1),
    arrowdown: (row) => focusNeighbour(all("tr[data-bin]"), row, 1),
    arrowright: (row) => one(".chip, input", row)?.focus(),
    s: onBin("split"),
    m: onBin("merge"),
  }],
  [".entry", {
    arrowup: () => openNeighbour(-1).then(focusEntry),
    arrowdown: () => openNeighbour(1).then(focusEntry),
  }],
  ["body", {
    "/": () => one("#search").select(),
    "?": ACTIONS.help,
    escape: () => say(null),
    j: () => openNeighbour(1),
    k: () => openNeighbour(-1),
    p: ACTIONS.points,
    b: focus("tr[data-bin]"),
    c: focus(".cut, .chip"),
    a: focus("[data-action=add_cut]"),
    h: focus("[data-action=shape]"),
    e: focus("[data-action=place][data-subject=missing]"),
    r: focus("#column [data-reason]"),
    o: command("optimise"),
    l: command("lock"),
    i: command("put_in"),
    x: command("take_out"),
    u: command("release"),
  }],
];

// In a field with something typed, undo is the browser's own.
function withControl(key, event) {
  const { target } = event;
  const isTyping = target.matches("input") && target.value !== target.defaultValue;
  if (key === "s") return ACTIONS.save;
  if (isTyping || one("dialog[open]")) return null;
  return { z: event.shiftKey ? ACTIONS.redo : ACTIONS.undo, y: ACTIONS.redo }[key];
}

function handlerOf(event) {
  const key = event.key.toLowerCase();
  if (event.altKey || event.isComposing) return null;
  if (event.ctrlKey || event.metaKey) return withControl(key, event);
  const inField = event.target.matches("input, select") || one("dialog[open]");
  for (const [selector, keys] of inField ? IN_FIELDS : ELSEWHERE) {
    const element = event.target.closest(selector);
    if (element && keys[key]) return () => keys[key](element, event);
  }
  return null;
}

document.addEventListener("keydown", (event) => {
  const handle = handlerOf(event);
  if (!handle) return;
  event.preventDefault();
  handle();
});

// Categories: drag them between bins, or move them with the keys.
import { all, focusNeighbour, keyed, on, one } from "./page.js";
import { edit } from "./session.js";

let dragged = null;

const destination = ({ dataset }) => (/^\d+$/.test(dataset.drop) ? Number(dataset.drop) : dataset.drop);
const moved = (chip, to) => ({ action: "regroup", subject: chip.dataset.category, to });

on("dragstart", ".chip", (chip, event) => {
  dragged = chip;
  chip.focus();
  event.dataTransfer.effectAllowed = "move";
  event.dataTransfer.setData("text/plain", chip.dataset.category);
});

on("dragover", "[data-drop]", (target, event) => {
  if (!dragged || target.contains(dragged)) return;
  event.preventDefault();
  target.classList.add("over");
});

on("dragleave", "[data-drop]", (target) => target.classList.remove("over"));

on("drop", "[data-drop]", (target, event) => {
  event.preventDefault();
  if (dragged) edit(moved(dragged, destination(target)));
});

document.addEventListener("dragend", () => {
  dragged = null;
  one(".over")?.classList.remove("over");
});

function shift({ dataset }, step) {
  edit(() => {
    const chip = keyed(dataset.key);
    const rows = all("tr[data-drop]");
    const target = chip && rows[rows.indexOf(chip.closest("tr")) + step];
    return target && moved(chip, destination(target));
  });
}

const toOther = (chip) => edit(moved(chip, "other"));

export const CATEGORY_KEYS = {
  arrowleft: (chip) => focusNeighbour(all(".chip"), chip, -1),
  arrowright: (chip) => focusNeighbour(all(".chip"), chip, 1),
  arrowup: (chip) => shift(chip, -1),
  arrowdown: (chip) => shift(chip, 1),
  n: (chip) => edit(moved(chip, "new")),
  delete: toOther,
  backspace: toOther,
};

// The list of columns: search, order and the mark on the one that is open.
import { all, one } from "./page.js";

const ORDERS = {
  "": (a, b) => a.dataset.rank - b.dataset.rank,
  name: (a, b) => a.dataset.show.localeCompare(b.dataset.show, undefined, { numeric: true }),
  psi: (a, b) => b.dataset.psi - a.dataset.psi,
};
let marked = null;

export const visibleColumns = () => all("#columns .entry:not([hidden])");

// Every word must be somewhere in the entry, so "leak" or "locked" finds columns too.
export function arrangeColumns(current = marked) {
  const words = one("#search").value.toLowerCase().split(/\s+/);
  for (const section of all("#columns section")) {
    const entries = all(".entry", section);
    const sorted = entries.toSorted(ORDERS[one("#order").value]);
    if (sorted.some((entry, index) => entry !== entries[index])) section.append(...sorted);
    for (const entry of entries) {
      const text = entry.textContent.toLowerCase();
      entry.hidden = !words.every((word) => text.includes(word));
      entry.ariaCurrent = entry.dataset.show === current ? "true" : null;
      entry.tabIndex = entry.ariaCurrent ? 0 : -1;
    }
    const found = entries.filter((entry) => !entry.hidden).length;
    section.hidden = !found;
    one(".size", section).textContent = found < entries.length ? `${found} of ${entries.length}` : found;
  }
  one("#no-match").hidden = !one("#columns section") || visibleColumns().length > 0;
  if (current !== marked) one("#columns [aria-current]")?.scrollIntoView({ block: "nearest" });
  marked = current;
}

// The best match of a search: the name itself, then a name that holds it, then any other.
export function bestMatch() {
  const wanted = one("#search").value.trim().toLowerCase();
  const names = visibleColumns().map((entry) => entry.dataset.show);
  return names.find((name) => name.toLowerCase() === wanted) ?? names.find((name) => name.toLowerCase().includes(wanted)) ?? names[0];
}

one("#search").addEventListener("input", () => arrangeColumns());
one("#order").addEventListener("change", () => arrangeColumns());

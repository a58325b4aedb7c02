// Cuts in the picture of a number: drag, nudge, add and remove.
import { all, focusNeighbour, keyed, on, one } from "./page.js";
import { edit } from "./session.js";

const SHIFTED_STEPS = 5;
const LEAST_DRAG_PIXELS = 3;

const stops = () => JSON.parse(one(".drawing").dataset.stops).map(([at, value]) => ({ at, value }));

// The places that a cut may take without passing its neighbours.
function stopsFor(cut) {
  const [low, high] = [-1, 1].map((side) => keyed(`cut ${Number(cut.dataset.cut) + side}`)?.dataset.value);
  return stops().filter(({ value }) => !(Number(value) <= Number(low)) && !(Number(value) >= Number(high)));
}

function nearest(options, event) {
  const box = one(".drawing").getBoundingClientRect();
  const at = (100 * (event.clientX - box.left)) / box.width;
  return options.toSorted((a, b) => Math.abs(a.at - at) - Math.abs(b.at - at))[0];
}

function put(element, { at, value }) {
  element.style.left = `${at}%`;
  element.firstElementChild.textContent = value;
}

const moved = (cut, stop) => ({ action: "move_cut", subject: cut.dataset.value, to: stop.value });

on("pointerdown", ".cut", (cut, pressed) => {
  if (pressed.button) return;
  const home = { at: Number(cut.dataset.at), value: cut.dataset.value };
  const options = [home, ...stopsFor(cut)];
  let stop = home;
  cut.setPointerCapture(pressed.pointerId);
  cut.onpointermove = (event) => {
    if (stop !== home || Math.abs(event.clientX - pressed.clientX) >= LEAST_DRAG_PIXELS) put(cut, (stop = nearest(options, event)));
  };
  cut.onpointerup = cut.onpointercancel = (event) => {
    cut.onpointermove = cut.onpointerup = cut.onpointercancel = null;
    if (event.type === "pointerup" && stop.value !== home.value) edit(moved(cut, stop));
    else put(cut, home);
  };
});

function freeStop(event) {
  const taken = all(".cut").map((cut) => cut.dataset.value);
  const stop = event.target.matches(".cell:not(.apart)") && nearest(stops(), event);
  return stop && !taken.includes(stop.value) && stop;
}

on("pointermove", ".numbers .drawing", (drawing, event) => {
  const stop = freeStop(event);
  one(".ghost").hidden = !stop;
  if (stop) put(one(".ghost"), stop);
});

on("dblclick", ".numbers .drawing", (drawing, event) => {
  const cut = event.target.closest(".cut");
  const stop = freeStop(event);
  if (cut) typeValue(cut);
  else if (stop) edit({ action: "add_cut", to: stop.value });
});

function nudge({ dataset }, steps) {
  edit(() => {
    const cut = keyed(dataset.key);
    if (!cut) return null;
    const ahead = stopsFor(cut).filter(({ value }) => (value - cut.dataset.value) * steps > 0);
    if (steps < 0) ahead.reverse();
    return ahead.length && moved(cut, ahead.slice(0, Math.abs(steps)).at(-1));
  });
}

function typeValue(cut) {
  keyed(`value ${cut.dataset.cut}`).focus();
  keyed(`value ${cut.dataset.cut}`).select();
}

const remove = (cut) => edit({ action: "merge", bin: Number(cut.dataset.cut) });

export const CUT_KEYS = {
  arrowleft: (cut, event) => nudge(cut, event.shiftKey ? -SHIFTED_STEPS : -1),
  arrowright: (cut, event) => nudge(cut, event.shiftKey ? SHIFTED_STEPS : 1),
  arrowup: (cut) => focusNeighbour(all(".cut"), cut, -1),
  arrowdown: (cut) => focusNeighbour(all(".cut"), cut, 1),
  enter: typeValue,
  delete: remove,
  backspace: remove,
};

// Small pieces of the page that every module uses.
export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const keyed = (key) => one(`[data-key="${CSS.escape(key)}"]`);

// Listens on the document, so that it outlives the panes, which are replaced whole.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Runs `change`, and then gives the focus to the element that stands where the focused one stood.
export function keepingFocus(change) {
  const focused = document.activeElement;
  const key = focused?.dataset.key;
  const isTyping = focused?.matches("input") && focused.value !== (focused.dataset.sent ?? focused.defaultValue);
  // Removing a field blurs it, which must not send what is half typed.
  if (isTyping) focused.dataset.held = "";
  change();
  if (isTyping) delete focused.dataset.held;
  if (!key || focused.isConnected) return;
  const previous = key.replace(/\d+$/, (index) => index - 1);
  const next = keyed(key) ?? keyed(previous) ?? keyed("bin 0");
  next?.focus({ preventScroll: true });
  if (isTyping && next?.dataset.key === key) next.value = focused.value;
  else if (next?.matches("input")) next.select();
}

export function focusNeighbour(elements, from, step) {
  elements[elements.indexOf(from) + step]?.focus();
}

let fading;

// A refusal stays until the next action. Good news fades.
export function say(text, isRefusal = true) {
  const message = one("#message");
  clearTimeout(fading);
  message.hidden = !text;
  message.textContent = text ?? "";
  message.className = isRefusal ? "refusal" : "";
  if (!isRefusal) fading = setTimeout(() => (message.hidden = true), 5000);
}

import "./keys.js";
import { checkState, open, shown } from "./session.js";

addEventListener("beforeunload", (event) => {
  if (shown.state.unsaved && document.body.dataset.file) event.preventDefault();
});
// The study may have been changed in another program or tab meanwhile.
addEventListener("focus", () => shown.name && checkState());

open(decodeURIComponent(location.hash.slice(1)) || document.body.dataset.first);

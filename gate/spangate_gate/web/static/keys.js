// The labelling keys. Each presses a control that works without this file too.
"use strict";

const correction = document.querySelector("textarea");
const control = (key) => document.querySelector(`[data-keys~="${CSS.escape(key)}"]`);

// A second key, pressed before the next answer is shown, would land on the one just left.
let leaving = false;
addEventListener("submit", () => (leaving = true));
control("s")?.addEventListener("click", (event) => {
  // With a modifier, the link opens elsewhere and this page stays.
  leaving = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
});
addEventListener("pageshow", () => (leaving = false));

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (leaving || event.repeat) {
    return;
  }
  if (event.target === correction) {
    if (key === "escape") correction.blur();
    if (key === "enter" && modified) control("n").click();
  } else if (modified) {
    return;
  } else if (key === "c" && correction) {
    event.preventDefault();
    correction.closest("details").open = true;
    correction.focus();
  } else if (key === "a") {
    for (const folded of document.querySelectorAll("details.long")) folded.open = true;
  } else {
    control(key)?.click();
  }
});

// The keys of the review and label pages. Each presses a control that works without this file too.
"use strict";

// Nobody reads an answer in less. A press this early is the second half of a double one.
const SETTLE_MS = 400;
const root = document.documentElement;
const control = (key) => document.querySelector(`[data-keys~="${CSS.escape(key)}"]`);
const busy = (on) => root.toggleAttribute("data-busy", on);

busy(true);
addEventListener("pageshow", (event) => {
  // A page that Back restores from memory does not know what was chosen on it.
  if (event.persisted) location.reload();
  else setTimeout(() => busy(false), SETTLE_MS);
});
addEventListener("submit", (event) => {
  if (root.hasAttribute("data-busy") && event.target.closest(".sitting")) event.preventDefault();
  else busy(true);
});

addEventListener("DOMContentLoaded", () => {
  // A refused form is answered at its own address, where a reload would send it again.
  history.replaceState(null, "", document.querySelector("[data-here]").dataset.here);
  const box = document.querySelector("textarea");
  if (box) {
    const draft = `draft ${box.form.elements.seat.value} ${box.dataset.item}`;
    box.value ||= sessionStorage.getItem(draft) ?? "";
    box.addEventListener("input", () => sessionStorage.setItem(draft, box.value));
  }
});

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("textarea")) {
    if (key === "escape") event.target.blur();
    if (key === "enter" && modified) control("n").click();
  } else if (!(modified || event.repeat || event.target.matches("input")) && control(key)) {
    event.preventDefault();
    control(key).click();
  }
});

// What every page does better with scripts. Each works without them too.
"use strict";

const POLL_MS = 2000;

// Only the part that was missing is replaced, so that nothing typed elsewhere is lost.
async function fillIn() {
  const region = document.querySelector(".working")?.closest("[id]");
  if (!region) return;
  const response = await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    region.replaceWith(page.getElementById(region.id) ?? region);
    offerCopies();
  }
  setTimeout(fillIn, POLL_MS);
}

function offerCopies() {
  // There is no clipboard over plain HTTP to another machine.
  for (const button of document.querySelectorAll(".snippet button")) {
    button.hidden = !navigator.clipboard;
    button.onclick = async () => {
      await navigator.clipboard.writeText(button.nextElementSibling.textContent);
      button.textContent = "Copied";
    };
  }
}

offerCopies();
setTimeout(fillIn, POLL_MS);
// The answer to a form becomes an ordinary entry, which Back and a reload do not send again.
history.replaceState(null, "", location.href);

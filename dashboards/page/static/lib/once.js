// Makes every action happen once, however it was pressed.
//
// An action often puts something new under the pointer: the next tweet to check, or a dialog. The second half of a
// double click or tap would then act on what nobody has seen, and so would a key that is held down.

const DOUBLE_MS = 400;
const NEAR_PX = 16;
const CONTROLS = "a, button, select, summary, .post";
let last = null; // the last click that acted

function isSecond({ detail, timeStamp, clientX, clientY }) {
  if (!last || !detail) return false; // A click that the keyboard made has no `detail`.
  const isNear = Math.hypot(clientX - last.clientX, clientY - last.clientY) < NEAR_PX;
  return isNear && (detail === 2 || timeStamp - last.timeStamp < DOUBLE_MS);
}

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onClick(event) {
  if (isSecond(event)) drop(event);
  else if (event.detail) last = event.target.closest(CONTROLS) || event.target.matches("dialog") ? event : null;
}

addEventListener("click", onClick, true);
addEventListener("mousedown", (event) => isSecond(event) && drop(event), true); // which would move the focus
addEventListener("keydown", (event) => (event.repeat && event.key === "Enter" ? drop(event) : (last = null)), true);
addEventListener("input", () => (last = null), true);

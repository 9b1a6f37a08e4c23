// Small parts that many tabs use.

import { isRefusal } from "../lib/api.js";
import { useKeptForVisit } from "../lib/kept.js";
import { html } from "../lib/page.js";
import { LABELS, counted, percent, sentence, sum } from "../lib/words.js";

export function Panel({ title, note, action, name, children }) {
  return html`
    <section class="panel ${name ?? ""}" aria-label=${title}>
      <header><h2>${title}</h2>${action}</header>
      ${note && html`<p class="quiet note">${note}</p>`} ${children}
    </section>
  `;
}

export const Problem = ({ error }) => error && html`<p class="problem" role="alert">${sentence(error.message)}</p>`;
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

/** Stands in for an answer that has not come. */
export const Pending = ({ error }) =>
  error ? html`<${Problem} error=${error} />` : html`<p class="empty" aria-busy="true">Loading…</p>`;

export function Refusal({ message }) {
  return html`
    <section class="panel stack refusal" role="alert">
      <h2>This view cannot be shown</h2>
      <p class="problem">${sentence(message)}</p>
      <p>If you followed a link, it may have been cut short.</p>
      <p><a class="button primary" href="./">Go to the overview</a></p>
    </section>
  `;
}

/** Draws `children(data)` from an answer of `useData`, or says why it cannot. */
export function Loaded({ answer: { data, error, busy }, children }) {
  if (isRefusal(error)) return html`<${Refusal} message=${error.message} />`;
  if (data === undefined) return html`<${Pending} error=${error} />`;
  const fault = error?.status === 500 && { message: "these figures could not be renewed; see moodwire's log" };
  return html`<div class="loaded" aria-busy=${Boolean(busy)}><${Problem} error=${fault} />${children(data)}</div>`;
}

/** Returns `[the first few items, a button for the rest]`. The button stays when pressed, to keep the focus. */
export function useFolded(items, few, noun, name = noun) {
  const [isOpen, setOpen] = useKeptForVisit(`more ${name}`, false);
  const text = isOpen ? "Show fewer" : `Show ${counted(items.length - few, `more ${noun}`)}`;
  const button = html`<button class="more" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>${text}</button>`;
  return [isOpen ? items : items.slice(0, few), items.length > few && button];
}

/** A section that can be folded. Its content is drawn, and so fetched, only while it is open. */
export function Fold({ title, name = title, children }) {
  const [isOpen, setOpen] = useKeptForVisit(`fold ${name}`, false);
  return html`
    <details open=${isOpen} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>${title}</summary>${isOpen && children}
    </details>
  `;
}

/** Says what was just done. `done` is `{text, undo}`, or null. */
export const Done = ({ done }) => html`
  <p class="row done" role="status">
    ${done && html`<span>${done.text}</span>`}${done?.undo && html`<button onClick=${done.undo}>Undo</button>`}
  </p>
`;

export const Tag = ({ label, children }) =>
  html`<span class="tag ${label ?? "unscored"}">${children}${label ?? "unscored"}</span>`;

export function MoodBar({ counts }) {
  const total = sum(LABELS.map((label) => counts[label]));
  const words = total ? LABELS.map((label) => `${percent(counts[label] / total)} ${label}`).join(", ") : "no mentions";
  const part = (label) => counts[label] > 0 && html`<i class=${label} style=${{ flexGrow: counts[label] }} />`;
  return html`<span class="mood-bar" role="img" aria-label=${words} title=${words}>${LABELS.map(part)}</span>`;
}

export function LabelButtons({ chosen, choose }) {
  return LABELS.map((label) => html`
    <button class="choice ${label}" aria-pressed=${label === chosen} onClick=${() => choose(label)}>${label}</button>
  `);
}

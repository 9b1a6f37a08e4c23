// One mention in the inbox: what it answers, how it was closed, and the controls that close or reopen it.

import { useLayoutEffect, useRef } from "preact/hooks";
import { useKept } from "../lib/kept.js";
import { html, useMayChange, useServer, useView } from "../lib/page.js";
import { when } from "../lib/words.js";
import { CopiesOf, Post, handleOf } from "./post.js";

const URGENT = ["harm", "leaving"];

export const keyOf = ({ post, brand }) => JSON.stringify([brand, post.result.id]);

/** `act(note)` closes a waiting item, or reopens a closed one. It is `gone` if someone else has just done that. */
export function Item({ item, act }) {
  const { post, brand, copies, parent, closed_at, reply, gone } = item;
  const mayChange = useMayChange() && !gone;
  const [note, setNote] = useKept(`note ${keyOf(item)}`, null); // null until it is asked for
  const isWaiting = !closed_at && !reply;
  const intent = (post.result.mentions.find((mention) => mention.brand === brand) ?? post.result).intent;
  const close = () => act(note).then(() => setNote(null), () => {}); // The list shows a failure.
  const controls = html`
    <span class="row controls">
      ${gone && html`<${Outcome} ...${gone} />`}
      ${mayChange && isWaiting && note === null && html`
        <button aria-keyshortcuts="n" onClick=${() => setNote("")}>Add a note</button>
      `}
      ${mayChange && isWaiting && html`<button key="close" aria-keyshortcuts="e" onClick=${close}>Close</button>`}
      ${mayChange && closed_at && !reply && html`<button aria-keyshortcuts="e" onClick=${() => act()}>Reopen</button>`}
    </span>
  `;
  return html`
    <${Post} post=${post} brand=${brand} class="post item ${gone ? "gone" : ""}" tabindex="0"
      data-key=${keyOf(item)} lead=${URGENT.includes(intent) && html`<span class="badge">${intent}</span>`}
      note=${copies > 1 && html`<${CopiesOf} id=${post.result.id} within=${{ brand, show: "included" }} />`}
      controls=${controls}>
      ${parent && html`<p class="quiet aside">In reply to ${handleOf(parent)}: <bdi>${parent.text}</bdi></p>`}
      ${isWaiting && note !== null && html`<${Note} note=${note} setNote=${setNote} close=${close} />`}
      <${Closing} ...${item} />
    <//>
  `;
}

/** It takes the place of the buttons, so that the row keeps its height. */
function Outcome({ closed_at, note, reply }) {
  const text = `${reply ? "Answered" : closed_at ? "Closed" : "Reopened"} just now${note ? `: ${note}` : ""}`;
  return html`<strong class="outcome aside" title=${text}>${text}</strong>`;
}

/** It stays when a colleague closes the item, or the rest of the typing would be taken for the inbox's keys. */
function Note({ note, setNote, close }) {
  const { state } = useServer();
  const input = useRef();
  useLayoutEffect(() => {
    if (!note) input.current.focus(); // One that has words is a draft that is being shown again.
  }, []);
  function onKeyDown(event) {
    if (event.key === "Enter" && !event.isComposing) close();
    if (event.key !== "Escape") return;
    input.current.closest(".item").focus();
    setNote(null);
  }
  return html`
    <input ref=${input} aria-label="Note" placeholder="A note for your colleagues" dir="auto"
      maxlength=${state.most_note_chars} value=${note} onInput=${(event) => setNote(event.target.value)}
      onKeyDown=${onKeyDown} aria-keyshortcuts="n" onClick=${() => input.current.focus()} />
  `;
}

function Closing({ closed_at, note, reply }) {
  const { zone } = useView();
  return html`
    ${reply && html`
      <p class="quiet aside">
        Answered by ${handleOf(reply)}, ${when(reply.created_at, zone)}: <bdi>${reply.text}</bdi>
      </p>
    `}
    ${closed_at && html`
      <p class="quiet">Closed ${when(closed_at, zone)}${note && html`: <bdi>${note}</bdi>`}</p>
    `}
  `;
}

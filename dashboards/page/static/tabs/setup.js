// Brands, topics, watch rules and muted authors: the store's catalogue.

import { useRef, useState } from "preact/hooks";
import { change, useAction, useData } from "../lib/api.js";
import { html, useMayChange, useServer } from "../lib/page.js";
import { Link } from "../lib/view.js";
import { joined } from "../lib/words.js";
import { Empty, Loaded, Panel, Problem } from "../parts/common.js";
import { Editor, ownAccounts } from "../parts/editor.js";

const KINDS = {
  brand: {
    title: "Brands",
    noun: "brand",
    note: "Yours and your rivals'. A name also finds its handles and tags.",
    example: "zenith -watches",
  },
  topic: {
    title: "Topics",
    noun: "topic",
    note: "What you want counted. With none, moodwire finds themes itself.",
    example: "(bag OR luggage) (lost OR missing)",
  },
  rule: {
    title: "Watch rules",
    noun: "watch rule",
    note: "A tweet that matches one sends a notice to your routes at once.",
    example: "lawsuit OR recall",
  },
  muted: {
    title: "Muted authors",
    noun: "muted author",
    note: "Their tweets are kept, but count in no figure or alert.",
  },
};

export function Setup() {
  const { state } = useServer();
  const answer = useData("catalogue", {}, 5000);
  return html`
    <${Loaded} answer=${answer}>
      ${(entries) => html`
        <div class="setup">
          ${!state.span && state.may_change && html`
            <${Panel} title="Welcome to moodwire">
              <p>
                No tweet is stored yet. Add your brand and its rivals,
                and <${Link} to=${{ tab: "overview" }}>the overview<//> fills as tweets come.
                Whatever you change here later also reaches the stored tweets.
              </p>
            <//>
          `}
          ${Object.keys(KINDS).map((kind) =>
            html`<${Entries} key=${kind} kind=${kind} entries=${entries.filter((entry) => entry.kind === kind)} />`)}
          <${Usage} />
        </div>
      `}
    <//>
  `;
}

function Usage() {
  const { data } = useData("usage", {}, 30_000);
  return data?.length > 0 && html`<${Panel} title="The store"><p>${data.join(" ")}</p><//>`;
}

function Entries({ kind, entries }) {
  const mayChange = useMayChange();
  const { title, noun, note } = KINDS[kind];
  const blank = { kind, name: "", query: "", accounts: {}, is_new: true };
  const [draft, setDraft] = useState(mayChange && kind === "brand" && !entries.length ? blank : null);
  const [done, setDone] = useState(null); // {text, undo}
  const [run, error] = useAction();
  const add = useRef();
  const finish = (text, undo) => {
    setDraft(null);
    setDone(text && { text, undo });
    add.current.focus();
  };
  const remove = (entry) => {
    const question = `Remove ${entry.name}? Its alerts stop, and its mentions leave the figures.`;
    if (kind === "brand" && !confirm(question)) return;
    run(change("catalogue", { ...entry, query: null }).then(() => finish(`Removed ${entry.name}.`, entry)));
  };
  const restore = (entry) => run(change("catalogue", entry).then(() => finish(`Put ${entry.name} back.`)));
  const editor = draft && html`<${Editor} key=${draft.name} entry=${draft} about=${KINDS[kind]} finish=${finish} />`;
  const row = (entry) => {
    const own = joined(ownAccounts(entry).map((account) => `@${account}`));
    return html`
      <li key=${entry.name}>
        <div class="entry">
          <span><strong>${entry.name}</strong> <code>${entry.query}</code> <span class="quiet">${own}</span></span>
          ${mayChange && kind !== "muted" && html`
            <button aria-label="Edit ${entry.name}" onClick=${() => setDraft(entry)}>Edit</button>
          `}
          ${mayChange && html`<button aria-label="Remove ${entry.name}" onClick=${() => remove(entry)}>Remove</button>`}
        </div>
        ${!draft?.is_new && draft?.name === entry.name && editor}
      </li>
    `;
  };
  return html`
    <${Panel} title=${title} note=${note}
      action=${mayChange && html`<button ref=${add} onClick=${() => setDraft(blank)}>Add a ${noun}</button>`}>
      <p class="row done" role="status">
        ${done?.text}${done?.undo && html`<button onClick=${() => restore(done.undo)}>Undo</button>`}
      </p>
      <${Problem} error=${error} />
      ${draft?.is_new && editor}
      ${entries.length ? html`<ul class="entries">${entries.map(row)}</ul>` : !draft && html`<${Empty}>None yet.<//>`}
    <//>
  `;
}

// Brands, topics, watch rules and muted authors: the store's catalogue.

import { useRef, useState } from "preact/hooks";
import { change, get, useAction, useAnswer, useData } from "../lib/api.js";
import { useKept } from "../lib/kept.js";
import { html, useMayChange, useServer } from "../lib/page.js";
import { Link } from "../lib/view.js";
import { joined } from "../lib/words.js";
import { Done, Empty, Loaded, Panel, Problem } from "../parts/common.js";
import { Editor, draftOf, ownAccounts } from "../parts/editor.js";
import { RuleStatus } from "../parts/rule-status.js";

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
    note: "A new tweet that matches one is sent at once to the routes that take it.",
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
  const [kept, setDraft] = useKept(`draft ${kind}`);
  const draft = mayChange && (kept === undefined && kind === "brand" && !entries.length ? draftOf(null) : kept);
  const { data: statuses } = useAnswer(async () => kind === "rule" && get("rules"), kind, 2000);
  const [done, setDone] = useState(null);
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
    const restore = () => run(change("catalogue", entry).then(() => finish(`Put ${entry.name} back.`)));
    const removal = change("catalogue", { ...entry, query: null, was: entry });
    run(removal.then(() => finish(`Removed ${entry.name}.`, restore)));
  };
  const edited = entries.find((entry) => entry.name === draft?.was?.name) ?? null;
  const editor = draft && html`
    <${Editor} key=${draft.was?.name} kind=${kind} about=${KINDS[kind]} draft=${draft} setDraft=${setDraft}
      now=${edited} finish=${finish} />
  `;
  const row = (entry) => {
    const own = joined(ownAccounts(entry).map((account) => `@${account}`));
    return html`
      <li key=${entry.name}>
        <div class="entry">
          <span><strong>${entry.name}</strong> <code>${entry.query}</code> <span class="quiet">${own}</span></span>
          ${mayChange && kind !== "muted" && html`
            <button aria-label="Edit ${entry.name}" onClick=${() => setDraft(draftOf(entry))}>Edit</button>
          `}
          ${mayChange && html`<button aria-label="Remove ${entry.name}" onClick=${() => remove(entry)}>Remove</button>`}
        </div>
        ${statuses && html`<${RuleStatus} rule=${entry} status=${statuses[entry.name]} />`}
        ${entry === edited && editor}
      </li>
    `;
  };
  return html`
    <${Panel} title=${title} note=${note}
      action=${mayChange && html`<button ref=${add} onClick=${() => setDraft(draftOf(null))}>Add a ${noun}</button>`}>
      <${Done} done=${done} />
      <${Problem} error=${error} />
      ${!edited && editor}
      ${entries.length ? html`<ul class="entries">${entries.map(row)}</ul>` : !draft && html`<${Empty}>None yet.<//>`}
    <//>
  `;
}

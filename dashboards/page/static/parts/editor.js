// The form for one entry of the catalogue, with a preview of what it would match.

import { useLayoutEffect, useRef } from "preact/hooks";
import { change, post, useAction, useAnswer, useSettled } from "../lib/api.js";
import { html } from "../lib/page.js";
import { counted, number, percent } from "../lib/words.js";
import { Fold, Problem, Tag } from "./common.js";
import { Text } from "./post.js";

const SYNTAX = [
  ["lost bag", "both words, anywhere; each also as a plural, a tag or a handle"],
  ['"lost bag"', "these exact words in a row"],
  ["bag OR luggage", "either; use brackets to group"],
  ["-watches", "tweets without it"],
  ["delay*", "words that start so"],
  ["bag NEAR/3 lost", "at most three words between"],
  ["@acme #acme $ACME", "only that handle, tag or ticker"],
  ["case:Target", "only in that letter case"],
  ["from:ann lang:de", "by that author; in that language"],
];
const RULE_SYNTAX = [
  ["label:negative intent:harm", "with that label; with that intent"],
  ["followers:>50000", "by an author with more followers"],
  ["source:bluesky", "from that source"],
];

export const ownAccounts = ({ accounts }) => Object.keys(accounts).filter((account) => accounts[account]);

/** A draft has the form's fields, and the entry that it `was` opened on, which is null for a new one. */
export function draftOf(was) {
  return { was, name: was?.name ?? "", query: was?.query ?? "", own: was ? ownAccounts(was).join(" ") : "" };
}

/** `now` is the entry as it is stored now. A colleague may have changed or removed it since the form was opened. */
export function Editor({ kind, about, draft, setDraft, now, finish }) {
  const { was, ...fields } = draft;
  const setFields = (changed) => setDraft({ ...changed, was });
  const [run, error] = useAction(draft);
  const form = useRef();
  useLayoutEffect(() => form.current.querySelector(was ? "textarea" : "input").focus({ preventScroll: true }), []);

  const own = fields.own.split(/[\s,]+/).filter(Boolean);
  const others = Object.entries(was?.accounts ?? {}).filter(([, isOwn]) => !isOwn);
  const accounts = Object.fromEntries([...others, ...own.map((account) => [account, true])]);
  const edit = { kind, name: fields.name.trim(), query: fields.query.trim(), accounts };
  const isOutdated = was && JSON.stringify(was) !== JSON.stringify(now);
  const bound = (name) => ({
    value: fields[name],
    onInput: (event) => setFields({ ...fields, [name]: event.target.value }),
    autocapitalize: "off",
    spellcheck: false,
  });
  async function save(over) {
    const names = (await change("catalogue", { ...edit, was: over })).map((entry) => entry.name).join(", ");
    finish(`Saved ${names || edit.name}.${kind === "rule" ? "" : " The stored tweets follow in the background."}`);
  }
  const onSubmit = (event) => {
    event.preventDefault();
    run(save(was));
  };
  const take = ({ query, account }) => {
    form.current.querySelector(".primary").focus({ preventScroll: true }); // as the advice is about to go
    setFields(query ? { ...fields, query } : { ...fields, own: [...own, account].join(" ") });
  };
  return html`
    <form class="editor" ref=${form} onSubmit=${onSubmit} aria-label="Edit a ${about.noun}">
      <div class="stack">
        <label class="field">
          ${kind === "muted" ? "Handles, profile links or ids" : "Name"} <input required ...${bound("name")} />
        </label>
        ${about.example && html`
          <label class="field">
            Query <span class="quiet">Left empty, the name is the query.</span>
            <textarea rows="3" placeholder="Such as: ${about.example}" ...${bound("query")} />
          </label>
        `}
        ${kind === "brand" && html`
          <label class="field">
            Own accounts
            <span class="quiet">Their tweets are no part of its mood. Those like @NameSupport are known already.</span>
            <input ...${bound("own")} />
          </label>
        `}
        ${isOutdated && html`
          <${Conflict} now=${now} take=${() => setDraft(draftOf(now))} insist=${() => run(save(now))} />
        `}
        <${Problem} error=${!(isOutdated && error?.status === 409) && error} />
        <p class="row">
          <button class="primary">Save</button><button type="button" onClick=${() => finish()}>Cancel</button>
        </p>
        ${about.example && html`
          <${Fold} title="How to write a query">
            <dl class="syntax">
              ${[...SYNTAX, ...(kind === "rule" ? RULE_SYNTAX : [])].map(([code, meaning]) =>
                html`<dt><code>${code}</code></dt><dd>${meaning}</dd>`)}
            </dl>
          <//>
        `}
      </div>
      ${about.example && html`<${Preview} edit=${{ ...edit, was: now }} take=${take} />`}
    </form>
  `;
}

function Conflict({ now, take, insist }) {
  const own = now ? ownAccounts(now).map((account) => ` @${account}`) : [];
  return html`
    <div class="stack conflict" role="alert">
      ${!now && html`<p>Someone has removed or renamed this while you were editing it.</p>`}
      ${now && html`
        <p>
          Someone has changed this while you were editing it. Its query is now <code>${now.query || now.name}</code>
          ${own.length > 0 && `, and its own accounts are${own.join(",")}`}.
        </p>
      `}
      <p class="row">
        ${now && html`<button type="button" onClick=${take}>Start from theirs</button>`}
        <button type="button" onClick=${insist}>${now ? "Replace it with mine" : "Add it again"}</button>
      </p>
    </div>
  `;
}

function Preview({ edit, take }) {
  const settled = useSettled(edit, 500);
  const { data, error, busy } = useAnswer(async () => settled.name && post("preview", settled), settled);
  const isOld = Boolean(busy) || JSON.stringify(settled) !== JSON.stringify(edit);
  return html`
    <section class="preview stack" aria-label="Preview" aria-busy=${isOld}>
      <${Problem} error=${error} />
      ${data && html`<${Findings} findings=${data} take=${(advice) => isOld || take(advice)} />`}
      ${!data && !error && html`
        <p class="quiet">${edit.name ? "Looking…" : "Give a name to see what it would match."}</p>
      `}
    </section>
  `;
}

function Findings({ findings, take }) {
  const { tweets, is_partial, matched, by_conversation, labels, left_out, own_accounts, longer_names, sample, advice } =
    findings;
  if (!tweets) return html`<p class="quiet">The query is sound. No tweet is stored yet to try it on.</p>`;
  const others = left_out["other meaning"];
  const listed = (counts) => Object.entries(counts).map(([what, count]) => `${number(count)} ${what}`).join(", ");
  const suggestion = (action) => (found) => html`
    <li class="entry" key=${found.term}>
      <span>
        <strong>${found.term}</strong> <span class="quiet">${counted(found.tweets, "tweet")}</span>
        <span class="quiet example" dir="auto">${found.example}</span>
      </span>
      <button type="button" aria-label="${action}: ${found.term}" onClick=${() => take(found)}>${action}</button>
    </li>
  `;
  return html`
    <h3 aria-live="polite">
      Matches ${number(matched)} of ${is_partial ? "the latest " : ""}${counted(tweets, "tweet")}
    </h3>
    <p>
      ${listed(labels) && `Counted: ${listed(labels)}. `}${listed(left_out) && `Left out: ${listed(left_out)}. `}
      ${others > 0 && `In ${percent(others / matched)} of its matches, the name has another meaning. `}
      ${by_conversation > 0 && `${number(by_conversation)} match through their conversation. `}
      ${own_accounts.length > 0 && `Its own accounts: ${own_accounts.map((account) => `@${account}`).join(", ")}.`}
    </p>
    ${longer_names.length > 0 && html`
      <p>
        It is often part of a longer name:${" "}
        ${longer_names.map((name) => `${name.term} (${number(name.tweets)})`).join(", ")}.
      </p>
    `}
    ${advice.map(({ title, action, suggestions }) =>
      html`<div key=${title}><h3>${title}</h3><ul>${suggestions.map(suggestion(action))}</ul></div>`)}
    ${sample.length > 0 && html`
      <div>
        <h3>A sample</h3>
        <ul class="sample">
          ${sample.map((result) => html`<li><${Tag} label=${result.label} /><${Text}>${result.text}<//></li>`)}
        </ul>
      </div>
    `}
  `;
}

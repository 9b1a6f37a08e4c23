// One tweet: its labels and their corrections, why the model chose them, and its threads.

import { useLayoutEffect, useRef } from "preact/hooks";
import { change, get, useAction, useAnswer, useData } from "../lib/api.js";
import { html, useMayChange, useServer, useView } from "../lib/page.js";
import { ALL, Link, closeTweet, toTweets } from "../lib/view.js";
import { LABELS, joined, number, percent, sentence, when } from "../lib/words.js";
import { Fold, LabelButtons, Problem, Tag } from "./common.js";
import { Original, Text, factsOf, handleOf, saidByPerson, wholeOf } from "./post.js";
import { Staleness } from "./sources.js";

const THREADS = {
  conversation: "Earlier in the conversation",
  author: "Earlier by this author",
  hashtag: "Earlier under its first hashtag",
};
const MEANINGS = { brand: "It is about us", other: "Not about us" };

export function TweetDialog() {
  const view = useView();
  const dialog = useRef();
  const { data, error, busy } = useData("tweet", { id: view.tweet }, 2000);
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => {
      dialog.current = null; // The address has moved on already, so this closing must not move it again.
      element.close();
    };
  }, []);
  const close = () => dialog.current.close();
  const onClose = () => dialog.current && closeTweet();
  return html`
    <dialog ref=${dialog} aria-label="A tweet" onClose=${onClose}
      onClick=${(event) => event.target === dialog.current && close()}>
      <${Staleness} />
      <div class="stack">
        <button class="close" aria-label="Close" onClick=${close}>✕</button>
        ${busy && html`<p class="empty">Loading…</p>`}
        ${!busy && (data ? html`<${Details} ...${data} />` : html`<${Problem} error=${error} />`)}
      </div>
    </dialog>
  `;
}

function Details({ result, link, ancestors, replies, reply_count, threads }) {
  const view = useView();
  const context = Object.values(threads).flat();
  const answer = useAnswer(() => get("explanation", { id: result.id }), [result.id, result.text, context.length]);
  const { words, alone, scorer = "The model" } = (!answer.busy && answer.data) || {};
  // What a tweet says of its only brand is what it says as a whole, and one correction settles both.
  const labels = result.mentions.length === 1 ? result.mentions : [...result.mentions, wholeOf(result)];
  const author = result.author ?? result.author_id;
  return html`
    <p class="byline">
      <strong>
        ${author
          ? html`<${Link} to=${toTweets({ author })} title="This author's tweets">${handleOf(result)}<//>`
          : handleOf(result)}
      </strong>
      <span>${joined([when(result.created_at, view.zone), factsOf(result), result.source])}</span>
      <${Original} link=${link} />
    </p>
    ${result.reply_to_id && ancestors.at(-1)?.result.id !== result.reply_to_id && html`
      <p class="quiet">The tweet that it answers is not stored.</p>
    `}
    <${Thread} title="In reply to" posts=${ancestors} />
    <div class="words">
      <${Text}>
        ${words?.map(([word]) => word).join("") === result.text.replace(/\s/g, "") ? shaded(words) : result.text}
      <//>
    </div>
    <div class="corrections">
      ${labels.map((mention) =>
        html`<${Correction} key=${mention.brand} result=${result} mention=${mention} scorer=${scorer} />`)}
    </div>
    ${result.reason && html`<p class="quiet">${sentence(`Not scored: ${result.reason}`)}</p>`}
    ${answer.busy && html`<p class="quiet">Asking the model why…</p>`}
    ${alone && html`<${Alone} alone=${alone} together=${result.scores} />`}
    ${words && html`<p class="quiet">The shading shows where the model's attention fell.</p>`}
    <${Thread} title=${reply_count > replies.length ? `${replies.length} of ${number(reply_count)} replies` : "Replies"}
      posts=${replies} />
    ${context.length > 0 && html`
      <${Fold} title="What the model read as context">
        ${Object.entries(THREADS).map(([name, title]) => html`<${Thread} title=${title} posts=${threads[name]} />`)}
      <//>
    `}
  `;
}

function shaded(words) {
  const strongest = Math.max(1e-6, ...words.map(([, weight]) => weight));
  const shade = (weight) => ({ "--weight": `${(35 * weight) / strongest}%` });
  return words.map(([word, weight]) => [
    html`<mark style=${shade(weight)} title="${percent(weight)} of the attention">${word}</mark>`,
    " ",
  ]);
}

const likeliest = (scores) => ["neutral", "positive", "negative"].reduce((a, b) => (scores[b] > scores[a] ? b : a));

function Alone({ alone, together }) {
  const label = likeliest(alone);
  const verdict =
    label === likeliest(together)
      ? "Without its context, it would also be"
      : "Its context changed its label. Alone, it would be";
  return html`<p class="alone">${verdict} <${Tag} label=${label} /> (${percent(alone[label])} sure).</p>`;
}

function Correction({ result, scorer, mention }) {
  const { brand, label, scores, intent, corrected, excluded, via } = mention;
  const [run, error] = useAction();
  const [group, mayChange, said] = [useRef(), useMayChange(), saidByPerson(result, brand)];
  const correct = (path, answer) => run(change(path, { id: result.id, brand, ...answer }));
  // The focus moves to the control that stays, as the button is about to go.
  const undo = (control, path, answer) => () => {
    group.current.querySelector(control).focus();
    correct(path, answer);
  };
  const choose = (chosen) => chosen !== label && correct("correction", { label: chosen });
  const title = brand !== ALL ? `Towards ${brand}` : result.mentions.length ? "As a whole" : "Its label";
  const notes = [
    !mayChange && intent && `intent: ${intent}`,
    !mayChange && (corrected || said.intent) && "corrected",
    scores && `${scorer} said ${LABELS.map((name) => `${name} ${percent(scores[name])}`).join(", ")}`,
    via === "conversation" && "named in its conversation",
    said.meaning && `marked as ${said.meaning === "other" ? "not " : ""}about ${brand}`,
    excluded && `left out: ${excluded}`,
  ];
  const opposite = excluded === "other meaning" ? "brand" : "other";
  return html`
    <div class="correction" role="group" aria-label=${title} ref=${group}>
      <strong>${title}</strong>
      <span class="row">
        ${mayChange
          ? html`<${LabelButtons} chosen=${label} choose=${choose} />`
          : html`<${Tag} label=${label} />`}
        ${mayChange && corrected && html`
          <button onClick=${undo("button", "correction", { label: null })}>Undo the correction</button>
        `}
      </span>
      ${mayChange && html`
        <span class="row">
          <${IntentChoice} intent=${intent} choose=${(chosen) => correct("intent", { intent: chosen })} />
          ${said.intent && html`<button onClick=${undo("select", "intent", { intent: null })}>Undo the intent</button>`}
          ${brand !== ALL && html`
            <button key="meaning" onClick=${() => correct("meaning", { meaning: said.meaning ? null : opposite })}>
              ${said.meaning ? `Undo “${MEANINGS[said.meaning]}”` : MEANINGS[opposite]}
            </button>
          `}
        </span>
      `}
      <span class="quiet">${joined(notes)}</span>
      <${Problem} error=${error} />
    </div>
  `;
}

function IntentChoice({ intent, choose }) {
  const { state } = useServer();
  return html`
    <label class="intent">
      Intent
      <select value=${intent ?? ""} onChange=${(event) => choose(event.target.value)}>
        ${!intent && html`<option value="" disabled>none</option>`}
        ${state.intents.map((name) => html`<option key=${name}>${name}</option>`)}
      </select>
    </label>
  `;
}

function Thread({ title, posts }) {
  const view = useView();
  const entry = ({ result, link }) => html`
    <li key=${result.id}>
      <p class="byline">
        <strong>${handleOf(result)}</strong>
        <span>${result.created_at && when(result.created_at, view.zone)}</span>
        <${Original} link=${link} />
      </p>
      <${Text}>${result.text}<//>
    </li>
  `;
  return posts.length > 0 && html`
    <section class="thread" aria-label=${title}><h3>${title}</h3><ol>${posts.map(entry)}</ol></section>
  `;
}

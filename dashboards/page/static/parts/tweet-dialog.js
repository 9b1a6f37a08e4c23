// One tweet: its labels and their corrections, why the model chose them, and its threads.

import { useLayoutEffect, useRef } from "preact/hooks";
import { change, get, useAction, useAnswer, useData } from "../lib/api.js";
import { html, useMayChange, useView } from "../lib/page.js";
import { ALL, Link, go, toTweets } from "../lib/view.js";
import { LABELS, joined, percent, sentence, when } from "../lib/words.js";
import { LabelButtons, Problem, Tag } from "./common.js";
import { Original, Text, factsOf, handleOf, wholeOf } from "./post.js";
import { Staleness } from "./sources.js";

const THREADS = {
  conversation: "Earlier in the conversation",
  author: "Earlier by this author",
  hashtag: "Earlier under its first hashtag",
};

export function TweetDialog() {
  const view = useView();
  const dialog = useRef();
  const { data, error, busy } = useData("tweet", { id: view.tweet }, 2000);
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => element.close();
  }, []);
  const close = () => dialog.current.close();
  const onClose = () => dialog.current && go({ tweet: "" }, { replace: true });
  return html`
    <dialog ref=${dialog} aria-label="A tweet" onClose=${onClose}
      onClick=${(event) => event.target === dialog.current && close()}>
      <${Staleness} />
      <div class="stack">
        <button class="close" onClick=${close}>Close</button>
        ${busy && html`<p class="empty">Loading…</p>`}
        ${!busy && (data ? html`<${Details} ...${data} />` : html`<${Problem} error=${error} />`)}
      </div>
    </dialog>
  `;
}

function Details({ result, link, threads }) {
  const view = useView();
  const context = Object.values(threads).flat();
  const answer = useAnswer(() => get("explanation", { id: result.id }), [result.id, result.text, context.length]);
  const { words, alone, scorer = "The model" } = (!answer.busy && answer.data) || {};
  const whole = wholeOf(result);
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
    <div class="words">
      <${Text}>
        ${words?.map(([word]) => word).join("") === result.text.replace(/\s/g, "") ? shaded(words) : result.text}
      <//>
    </div>
    <div class="corrections">
      ${[...result.mentions, whole].map((mention) =>
        html`<${Correction} key=${mention.brand} result=${result} mention=${mention} scorer=${scorer} />`)}
    </div>
    ${result.reason && html`<p class="quiet">${sentence(`Not scored: ${result.reason}`)}</p>`}
    ${answer.busy && html`<p class="quiet">Asking the model why…</p>`}
    ${alone && html`<${Alone} alone=${alone} together=${result.scores} />`}
    ${words && html`<p class="quiet">The shading shows where the model's attention fell.</p>`}
    ${Object.entries(THREADS).map(([name, title]) =>
      threads[name].length > 0 && html`<${Thread} title=${title} posts=${threads[name]} />`)}
    ${!context.length && html`<p class="quiet">No earlier tweet is stored as its context.</p>`}
  `;
}

function shaded(words) {
  const strongest = Math.max(1e-6, ...words.map(([, weight]) => weight));
  const shade = (weight) => ({ "--weight": percent((0.35 * weight) / strongest) });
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

function Correction({ result, scorer, mention: { brand, label, scores, corrected, excluded, via } }) {
  const [run, error] = useAction();
  const [group, mayChange] = [useRef(), useMayChange()];
  const correct = (label) => run(change("correction", { id: result.id, brand, label }));
  const undo = () => {
    group.current.querySelector("button").focus(); // as this button is about to go
    correct(null);
  };
  const title = brand !== ALL ? `Towards ${brand}` : result.mentions.length ? "As a whole" : "Its label";
  const notes = [
    !mayChange && corrected && "corrected",
    scores && `${scorer} said ${LABELS.map((name) => `${name} ${percent(scores[name])}`).join(", ")}`,
    via === "conversation" && "named in its conversation",
    excluded && `left out: ${excluded}`,
  ];
  return html`
    <div class="correction" role="group" aria-label=${title} ref=${group}>
      <strong>${title}</strong>
      <span class="row">
        ${mayChange
          ? html`<${LabelButtons} chosen=${label} choose=${(chosen) => chosen !== label && correct(chosen)} />`
          : html`<${Tag} label=${label} />`}
        ${mayChange && corrected && html`<button onClick=${undo}>Undo the correction</button>`}
      </span>
      <span class="quiet">${joined(notes)}</span>
      <${Problem} error=${error} />
    </div>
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
  return html`<section class="thread" aria-label=${title}><h3>${title}</h3><ol>${posts.map(entry)}</ol></section>`;
}

// Who is saying it: the authors and the posts that weigh most.

import { useState } from "preact/hooks";
import { change, useAction, useData } from "../lib/api.js";
import { html, useMayChange, useView } from "../lib/page.js";
import { Link, scopeOf, toTweets } from "../lib/view.js";
import { counted, joined, short } from "../lib/words.js";
import { Done, Empty, Loaded, MoodBar, Panel, Problem } from "../parts/common.js";
import { Copies, Original, Post, handleOf } from "../parts/post.js";

const author = (figures, mute) =>
  html`<${Author} key=${figures.author ?? figures.author_id} figures=${figures} mute=${mute} />`;
const copied = ({ post, copies, key }) =>
  html`<${Post} key=${key} post=${post} note=${html`<${Copies} size=${copies} passage=${key} />`} />`;
const engaged = (post) => html`<${Post} key=${post.result.id} post=${post} />`;

// Each list has its key in the answer, a title, a way to draw a row, and words for when it is empty.
const LISTS = [
  ["most_active", "Most active", author, "No tweet of this period has an author."],
  ["most_followed", "Most followed", author, "The source gave no follower counts for this period."],
  ["most_copied", "Most copied", copied, "No wording was posted twice in this period."],
  ["most_engaged", "Most engaged with", engaged, "The source gave no likes, reposts or replies for this period."],
];

export function People() {
  const answer = useData("people", scopeOf(useView()), 5000);
  const [done, setDone] = useState(null);
  const [run, error] = useAction();
  async function mute(figures) {
    const [was] = await change("catalogue", { kind: "muted", name: figures.author ?? figures.author_id, query: "" });
    const undo = () => run(change("catalogue", { ...was, query: null, was }).then(() => setDone(null)));
    setDone({ text: `Muted ${handleOf(figures)}. Their tweets leave the figures in the background.`, undo });
  }
  function panels(people) {
    const isEmpty = ([name]) => !people[name].length;
    const panel = ([name, title, row, none]) => html`
      <${Panel} key=${name} title=${title}>
        ${isEmpty([name])
          ? html`<${Empty}>${none}<//>`
          : html`<ol>${people[name].map((its) => row(its, () => run(mute(its))))}</ol>`}
      <//>
    `;
    return html`<div class="pairs">${LISTS.toSorted((a, b) => isEmpty(a) - isEmpty(b)).map(panel)}</div>`;
  }
  return html`
    <div class="toolbar"><${Done} done=${done} /><${Problem} error=${error} /></div>
    <${Loaded} answer=${answer}>${panels}<//>
  `;
}

function Author({ figures, mute }) {
  const mayChange = useMayChange();
  const { author, author_id, followers, negative, neutral, positive, latest } = figures;
  return html`
    <li class="author">
      <${Link} to=${toTweets({ author: author ?? author_id, show: "counted" })}>${handleOf(figures)}<//>
      <span class="quiet">
        ${joined([counted(negative + neutral + positive, "mention"), followers > 0 && `${short(followers)} followers`])}
      </span>
      <${MoodBar} counts=${figures} />
      ${mayChange && html`<button class="chip" aria-label="Mute ${handleOf(figures)}" onClick=${mute}>Mute</button>`}
      <span class="latest"><span dir="auto">${latest.result.text}</span><${Original} link=${latest.link} /></span>
    </li>
  `;
}

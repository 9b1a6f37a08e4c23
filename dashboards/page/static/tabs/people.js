// Who is saying it: the authors and the posts that weigh most.

import { useData } from "../lib/api.js";
import { html, useView } from "../lib/page.js";
import { Link, scopeOf, toTweets } from "../lib/view.js";
import { counted, joined, number, short } from "../lib/words.js";
import { Empty, Loaded, MoodBar, Panel } from "../parts/common.js";
import { Original, Post, handleOf } from "../parts/post.js";

const author = (figures) => html`<${Author} key=${figures.author ?? figures.author_id} ...${figures} />`;
const copied = ({ post, copies }) =>
  html`<${Post} key=${post.result.id} post=${post} note="posted ${number(copies)} times" />`;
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
  function panels(people) {
    const isEmpty = ([name]) => !people[name].length;
    const panel = ([name, title, row, none]) => html`
      <${Panel} key=${name} title=${title}>
        ${isEmpty([name]) ? html`<${Empty}>${none}<//>` : html`<ol>${people[name].map(row)}</ol>`}
      <//>
    `;
    return html`<div class="pairs">${LISTS.toSorted((a, b) => isEmpty(a) - isEmpty(b)).map(panel)}</div>`;
  }
  return html`<${Loaded} answer=${answer}>${panels}<//>`;
}

function Author(figures) {
  const { author, author_id, followers, negative, neutral, positive, latest } = figures;
  return html`
    <li class="author">
      <${Link} to=${toTweets({ author: author ?? author_id, show: "counted" })}>${handleOf(figures)}<//>
      <span class="quiet">
        ${joined([counted(negative + neutral + positive, "mention"), followers > 0 && `${short(followers)} followers`])}
      </span>
      <${MoodBar} counts=${figures} />
      <span class="latest"><span dir="auto">${latest.result.text}</span><${Original} link=${latest.link} /></span>
    </li>
  `;
}

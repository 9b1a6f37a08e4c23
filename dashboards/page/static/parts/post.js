// A tweet in a list. A `post` is `{result, link}`.

import { post as send, useAnswer, useData } from "../lib/api.js";
import { html, useView } from "../lib/page.js";
import { ALL, Link, openTweet, scopeOf, toTweets } from "../lib/view.js";
import { joined, number, short, when } from "../lib/words.js";
import { Empty, Loaded, Tag } from "./common.js";

const SHOWN_CHARS = 400;
const COUNTS = { followers: "follower", likes: "like", reposts: "repost", replies: "reply" };

export const handleOf = ({ author, author_id }) => (author ? `@${author}` : (author_id ?? "Unknown author"));
export const Text = ({ children }) => html`<p class="text" dir="auto">${children}</p>`;

export function Original({ link, shortcut }) {
  return link && html`
    <a class="original" href=${link} target="_blank" rel="noopener noreferrer"
      aria-keyshortcuts=${shortcut}>Original</a>
  `;
}

export function factsOf(tweet) {
  const count = ([many, one]) => tweet[many] > 0 && `${short(tweet[many])} ${tweet[many] === 1 ? one : many}`;
  return joined([
    ...Object.entries(COUNTS).map(count),
    tweet.repost && "repost",
    (tweet.edits || tweet.edited_at) && "edited",
  ]);
}

/** The tweet's own label, in the form of a mention. */
export function wholeOf(result) {
  const corrected = result.corrected && !result.only_mentions_corrected;
  const { label, scores, intent } = result;
  return { brand: ALL, label, scores, intent, corrected, excluded: result.muted && "muted" };
}

/** The facets that a person gave to one mention, or to the whole tweet. */
export const saidByPerson = (result, brand) => result.facets?.person?.[brand] ?? {};

/** A tweet's labels, first the one that the view counts. The tweet's own is left out where its mentions say it. */
function Labels({ result, brand }) {
  const [whole, { mentions }] = [wholeOf(result), result];
  const isSaid = mentions.length > 0 && (brand !== ALL || mentions.every((mention) => mention.label === whole.label));
  const labels = [
    ...(isSaid ? [] : [whole]),
    ...mentions.toSorted((a, b) => (b.brand === brand) - (a.brand === brand)),
  ];
  return labels.map((mention) => {
    const said = { ...saidByPerson(result, ALL), ...saidByPerson(result, mention.brand) };
    const notes = joined([
      mention.intent !== "other" && mention.intent,
      (mention.corrected || Object.keys(said).length > 0) && "corrected",
      mention.excluded && `left out: ${mention.excluded}`,
    ]);
    const name = mention.brand === ALL ? mentions.length > 0 && "As a whole" : mention.brand;
    return html`
      <span>
        <${Tag} label=${mention.label}>${name && `${name}: `}<//>${notes && html` <span class="quiet">${notes}</span>`}
      </span>
    `;
  });
}

/** A link to a post's copies. The `passage` is the server's key to them. */
export function Copies({ size, passage, within }) {
  const to = toTweets({ show: "counted", ...within, copies: passage });
  return html`<${Link} class="copies" to=${to}>posted ${number(size)} times<//>`;
}

/** The same for a post of which we know only that it has some. */
export function CopiesOf({ id, within }) {
  const { data } = useData("copies", { ...scopeOf(useView()), show: "counted", ...within, id }, 60_000);
  return data && html`<${Copies} size=${data.size} passage=${data.key} within=${within} />`;
}

/** A `lead` and a `note` open and end its first line. With `controls`, it also takes the inbox's keys. */
export function Post({ post: { result, link }, brand, lead, note, controls, children, ...attributes }) {
  const view = useView();
  const open = { tweet: result.id };
  const letters = [...result.text];
  const onClick = (event) => {
    if (event.target.closest("a, button, input") || !getSelection().isCollapsed) return;
    // The dialog's closing returns the focus to where it is now.
    (controls ? event.currentTarget : event.currentTarget.querySelector("a")).focus({ preventScroll: true });
    openTweet(open);
  };
  return html`
    <li class="post" data-id=${result.id} onClick=${onClick} ...${attributes}>
      <p class="byline">
        ${lead}
        <strong>${handleOf(result)}</strong>
        <${Link} to=${open} by=${openTweet} title="Open this tweet" aria-keyshortcuts=${controls && "Enter"}>
          ${when(result.created_at, view.zone)}
        <//>
        <span>${factsOf(result)}</span>
        ${note}
      </p>
      <${Text}>${letters.length > SHOWN_CHARS ? `${letters.slice(0, SHOWN_CHARS).join("")}…` : result.text}<//>
      ${children}
      <p class="row">
        <${Labels} result=${result} brand=${brand ?? view.brand} />
        <${Original} link=${link} shortcut=${controls && "o"} />${controls}
      </p>
    </li>
  `;
}

/** Whether a list of posts should hold still, since someone points at it, has scrolled into it, or has one open. */
export function isBeingRead(list) {
  if (!list) return false;
  const isPointedAt = matchMedia("(hover: hover)").matches && list.matches(":hover");
  return (
    isPointedAt ||
    list.getBoundingClientRect().top < 0 ||
    Boolean(list.querySelector(":focus-visible") ?? document.querySelector("dialog"))
  );
}

/** Example posts, fetched again so that corrections and deletions show. */
export function Examples({ examples, brand, within }) {
  const ids = examples.map((example) => example.id);
  const answer = useAnswer(() => send("posts", { ids }), ids, 3000);
  const shown = (posts) => (example) => {
    const post = posts.find(({ result }) => result.id === example.id);
    const note = example.copies > 1 && html`<${CopiesOf} id=${example.id} within=${within} />`;
    return post && html`<${Post} key=${example.id} post=${post} brand=${brand} note=${note} />`;
  };
  return html`
    <${Loaded} answer=${answer}>
      ${(posts) => (posts.length
        ? html`<ol class="posts">${examples.map(shown(posts))}</ol>`
        : html`<${Empty}>No example is stored.<//>`)}
    <//>
  `;
}

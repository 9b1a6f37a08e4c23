// Builds elements. Whatever is given as a child becomes text, never markup.

export const LABELS = ["negative", "neutral", "positive"];
export const SHAPES = { negative: "▼", neutral: "●", positive: "▲", volume: "◆", spreading: "◈", unscored: "○" };
export const $ = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString();
export const percent = (share) => `${Math.round(100 * share)}%`;
export const seconds = (time) => Date.parse(time) / 1000;
export const sum = (values) => values.reduce((a, b) => a + b, 0);

export function when(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** `element("p.quiet", {title: "…"}, child, …)`. A child that is false or null is left out. */
export function element(kind, attributes, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

/** Replace what a container shows, if it differs, keeping the keyboard's place and what is open. */
export function show(container, children) {
  const markup = children.map((child) => child.outerHTML).join("");
  if (markup === container.shown) return;
  container.shown = markup;
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  const folds = [...container.querySelectorAll("details")];
  const open = new Map(folds.map((fold) => [fold.dataset.key, fold.open]));
  container.replaceChildren(...children);
  for (const keyed of container.querySelectorAll("[data-key]")) {
    if (open.has(keyed.dataset.key)) keyed.open = open.get(keyed.dataset.key);
    if (keyed.dataset.key === focused) keyed.focus({ preventScroll: true });
  }
}

export function labelTag(label) {
  const name = label ?? "unscored";
  return element(`span.toned.${name}`, {}, `${SHAPES[name]} ${name}`);
}

export function byline(tweet) {
  const notes = [
    tweet.author && `@${tweet.author}`,
    when(tweet.created_at),
    tweet.brands?.join(", "),
    tweet.copies > 1 && `posted ${number(tweet.copies)} times`,
    tweet.repost && "repost",
    tweet.edits && "edited",
    tweet.excluded && !tweet.muted ? `left out: ${tweet.excluded}` : tweet.muted && "muted",
    tweet.corrected && "corrected",
    tweet.model === "vader" && "by VADER",
  ];
  return element("span.quiet", {}, notes.filter(Boolean).join(" · "));
}

export function tweetRow(tweet, open) {
  const text = element("span.text", {}, tweet.text.length > 400 ? `${tweet.text.slice(0, 400)}…` : tweet.text);
  const attributes = { "data-key": tweet.id, onclick: () => open(tweet.id) };
  return element("li", {}, element("button.tweet", attributes, labelTag(tweet.label), text, byline(tweet)));
}

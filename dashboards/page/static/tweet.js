// One tweet: its threads, where the model looked, and the buttons that correct it.

import { LABELS, SHAPES, byline, element, labelTag, percent } from "./elements.js";

const THREADS = { author: "Earlier by this author", hashtag: "Earlier under its first hashtag", conversation: "Earlier in the conversation" };

export function tweetView({ result, threads, attention }, correct, close) {
  const scores = Object.entries(result.scores ?? {}).map(([label, score]) => `${label} ${percent(score)}`);
  const strongest = Math.max(...(attention?.words ?? []).map(([, weight]) => weight), 1e-6);
  const marked = ([word, weight]) => [
    element("mark", { style: `--weight: ${percent((0.45 * weight) / strongest)}`, title: `${percent(weight)} of the attention` }, word),
    " ",
  ];
  const choices = ({ brand, label: now }) => {
    const choice = (label) =>
      element("button", { "data-key": (brand ?? "") + label, "aria-pressed": label === now, onclick: () => correct(label, brand) }, `${SHAPES[label]} ${label}`);
    const name = brand ? `Correct the label for ${brand}` : "Correct the label";
    return element("div.row", { role: "group", "aria-label": name }, brand ? `Towards ${brand}` : "It should be", LABELS.map(choice));
  };
  // A lone brand that shares the tweet's label is corrected with it.
  const apart = result.mentions.length > 1 || result.mentions.some((mention) => mention.label !== result.label);
  const thread = ([name, title]) => {
    const entry = (text, n) =>
      element("li", {}, element("span.quiet", {}, attention && percent(attention.threads[name][n])), element("span.text", {}, text));
    const earlier = threads[name].map((tweet) => tweet.text);
    const entries = element("ol", {}, [...earlier, "(this tweet)"].map(entry));
    return element("section", {}, element("h3", {}, title), earlier.length ? entries : element("p.quiet", {}, "None"));
  };
  const byModel = result.model ? `${result.model === "vader" ? "VADER" : "The model"} said ${scores.join(", ")}.` : `Not scored: ${result.reason}.`;
  const legend = attention ? " Shading and percentages show where its attention fell." : "";
  return [
    element("div.row.heading", {}, labelTag(result.label), element("button", { "data-key": "close", onclick: close }, "Close")),
    element(`p.words.text.${result.label ?? "unscored"}`, {}, attention ? attention.words.flatMap(marked) : result.text),
    element("p", {}, byline(result)),
    element("p.quiet", {}, byModel + legend),
    choices(result),
    ...(apart ? result.mentions.map(choices) : []),
    ...Object.entries(THREADS).map(thread),
  ];
}

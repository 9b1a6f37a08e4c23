// Topics and found themes, each with its count, change, mood and trend.

import { html } from "../lib/page.js";
import { Link, openTweet, toTweets } from "../lib/view.js";
import { about, number } from "../lib/words.js";
import { Bars } from "./chart.js";
import { MoodBar } from "./common.js";

const filtersOf = (topic) =>
  topic.found_in ? { words: topic.query, label: topic.found_in } : { topic: topic.name, show: "counted" };

/** The topics in groups, each with its title. */
export function groupsOf({ topics, suggested }) {
  const foundIn = (label) => [...topics, ...suggested].filter((topic) => topic.found_in === label);
  const other = suggested.length > 0;
  const groups = [
    ["Your topics", foundIn(null)],
    [other ? "Other complaints" : "Complaints", foundIn("negative")],
    [other ? "Other praise" : "Praise", foundIn("positive")],
  ];
  return groups.filter(([, members]) => members.length);
}

export function TopicList({ topics, more }) {
  // A found theme has only the label that it was found in, so only the user's own topics have a mood to show.
  const row = (topic) => html`
    <li key=${topic.name} class="topic">
      <div>
        <${Link} to=${toTweets(filtersOf(topic))} title=${topic.query}>${topic.name}<//>
        ${!topic.found_in && html`<${MoodBar} counts=${topic} />`}
      </div>
      <span class="count">
        <strong>${about(topic.estimated)}${number(topic.count)}</strong>
        ${topic.before !== null && html` <span class="quiet">${about(topic.estimated)}${number(topic.before)} before</span>`}
      </span>
      <${Bars} counts=${topic.series} tone=${topic.found_in ?? "neutral"} />
      ${topic.examples.slice(0, 1).map(({ id, text }) => html`
        <${Link} class="typical" to=${{ tweet: id }} by=${openTweet} title="A typical tweet" dir="auto">${text}<//>
      `)}
      ${more?.(topic)}
    </li>
  `;
  return html`<ol class="topics">${topics.map(row)}</ol>`;
}

// What people are saying: the user's own topics, and the themes that moodwire finds.

import { change, useAction, useData } from "../lib/api.js";
import { html, useMayChange, useView } from "../lib/page.js";
import { Link, scopeOf } from "../lib/view.js";
import { Empty, Fold, Loaded, Panel, Problem } from "../parts/common.js";
import { Examples } from "../parts/post.js";
import { TopicList, groupsOf } from "../parts/topic-list.js";

export function Topics() {
  const answer = useData("topics", scopeOf(useView()), 30_000);
  const mayChange = useMayChange();
  const panel = ([title, topics]) => html`
    <${Panel} key=${title} title=${title}>
      <${TopicList} topics=${topics} more=${(topic) => html`<${More} topic=${topic} />`} />
    <//>
  `;
  return html`
    <${Loaded} answer=${answer}>
      ${(data) => html`
        <p class="quiet">
          Each row has its mentions, their course over the period, and a typical tweet.${" "}
          A tweet can have several topics.${" "}
          ${mayChange && html`<${Link} to=${{ tab: "setup" }}>Define your own<//>.`}
        </p>
        ${data.is_behind && html`
          <p class="problem">
            The topics have changed, and older tweets are still being matched. Their lists may be short until then.
          </p>
        `}
        ${data.topics.length
          ? html`<div class="pairs">${groupsOf(data).map(panel)}</div>`
          : html`<${Empty}>No theme stands out. Try a longer period.<//>`}
      `}
    <//>
  `;
}

function More({ topic: { name, query, found_in, examples } }) {
  const [run, error] = useAction();
  const mayKeep = useMayChange() && found_in;
  const keep = () => run(change("catalogue", { kind: "topic", name, query }));
  return html`
    <${Fold} title="Examples and query" name="${found_in} ${name}">
      <p class="row"><code>${query}</code>${mayKeep && html`<button onClick=${keep}>Keep as a topic</button>`}</p>
      <${Problem} error=${error} />
      <${Examples} examples=${examples} />
    <//>
  `;
}

// How a brand did against the period before and against its rivals, and what needs attention.

import { get, useAction, useAnswer, useData } from "../lib/api.js";
import { html, useServer, useView } from "../lib/page.js";
import { ALL, Link, go, scopeOf, toTweets, zoomedTo } from "../lib/view.js";
import { brandName, when } from "../lib/words.js";
import { Chart } from "../parts/chart.js";
import { Empty, Fold, Loaded, Panel, Problem } from "../parts/common.js";
import { Care, Wants } from "../parts/details.js";
import { Change, FIGURES, Margin, Uncounted } from "../parts/figure.js";
import { Examples } from "../parts/post.js";
import { Rivals } from "../parts/rivals.js";
import { Elsewhere, Leads, Shifts, Summary, rankOf } from "../parts/shifts.js";
import { TopicList, groupsOf } from "../parts/topic-list.js";

export function Overview() {
  const view = useView();
  const { state } = useServer();
  const answer = useData("overview", { ...scopeOf(view), steps: innerWidth < 720 ? 40 : 100 }, 2000);
  if (!state.span && !answer.error) return html`<${Waiting} />`;
  return html`<${Loaded} answer=${answer}>${(data) => html`<${Panels} ...${data} />`}<//>`;
}

function Waiting() {
  return html`
    <${Panel} title="No tweets yet">
      <p>
        They will appear here as they come.
        Meanwhile you can <${Link} to=${{ tab: "setup" }}>set up brands, topics and watch rules<//>.
      </p>
    <//>
  `;
}

function Panels({ brand, overview, leads, worded, words, uncounted }) {
  const answer = useData("details", scopeOf(useView()), 10_000);
  const details = !answer.busy && answer.data;
  const figures = overview.brands.find((row) => row.brand === brand) ?? overview.whole;
  const isOurs = (shift) => brand === ALL || shift.brand === brand;
  const open = overview.shifts.filter((shift) => !shift.ended_at);
  open.sort((a, b) => rankOf(a) - rankOf(b) || b.reach - a.reach);
  const ended = overview.shifts.filter((shift) => shift.ended_at && isOurs(shift));
  const hasRivals = overview.brands.length > 1;
  const marked = brand === ALL && hasRivals ? [] : overview.shifts.filter(isOurs); // each rival's row marks its own
  return html`
    ${open.some(isOurs) && html`
      <${Panel} title="Open now" name="open-now">
        <${Shifts} shifts=${open.filter(isOurs)} leads=${leads} few=${3} name="open" />
      <//>
    `}
    ${!open.every(isOurs) && html`<${Elsewhere} shifts=${open.filter((shift) => !isOurs(shift))} />`}
    <div class="columns">
      <div>
        <${Headline} figures=${figures} overview=${overview} worded=${worded[figures.brand]} words=${words}
          uncounted=${uncounted} details=${details} />
        <${Panel} title="Over time" name="over-time" action=${html`<${ChartButtons} />`}>
          <${Story} />
          <${Chart} edges=${overview.edges} step=${overview.step_s} series=${figures.series}
            unscored=${figures.unscored_series} shifts=${marked} />
        <//>
        ${hasRivals && html`<${Rivals} overview=${overview} worded=${worded} />`}
        <${Panel} title="Past incidents" name="past">
          ${ended.length
            ? html`<${Shifts} shifts=${ended} leads=${leads} few=${4} name="past" />`
            : html`<${Empty}>None in this period.<//>`}
        <//>
      </div>
      <div>
        <${Care} replies=${details?.replies} />
        <${Talk} />
        ${details && html`<${Wants} intents=${details.intents} />`}
      </div>
    </div>
  `;
}

function Headline({ figures, overview, worded, words, uncounted, details }) {
  const view = useView();
  const { state } = useServer();
  const names = Object.keys(FIGURES).filter(
    (name) => name !== "share_of_voice" || (figures.brand !== ALL && overview.brands.length > 1),
  );
  const filters = {
    negative_share: { label: "negative" },
    positive_share: { label: "positive" },
    volume: { show: "included" },
  };
  const tile = (name) => {
    const { value } = worded[name];
    const linked = filters[name] ? html`<${Link} to=${toTweets(filters[name])}>${value}<//>` : value;
    return html`
      <div class="tile ${name}" title=${FIGURES[name].meaning}>
        <dt>${FIGURES[name].title}</dt>
        <dd>
          <span class="value">${linked}</span>
          ${name === "net_sentiment" && html`<${Margin} ...${worded[name]} />`}
        </dd>
        <dd><${Change} ...${worded[name]} /></dd>
      </div>
    `;
  };
  const swayed = (copies, within) => copies && html`
    <p class="caveat">
      ${copies.words} <${Link} to=${toTweets({ ...within, copies: copies.key, show: "counted" })}>See them<//>.
    </p>
  `;
  const { before } = overview;
  return html`
    <${Panel} title=${brandName(figures.brand)} name="summary" note="${words.period}, ${view.zone}">
      <p class="verdict">${words.verdict}</p>
      <dl class="tiles">${names.map(tile)}</dl>
      ${words.notes.map((note) => html`<p class="caveat">${note}</p>`)}
      ${swayed(details?.copies)}
      ${before && swayed(details?.copies_before, zoomedTo(view, before.start, before.end))}
      <p class="quiet">
        ${words.before
          ? `Changes are from ${words.before}; ≈ marks one that is within chance.`
          : "The store does not cover the period before, so no change is shown."}
        <${Uncounted} counts=${figures} words=${uncounted} />
        ${coverageOf(state.coverage[figures.brand], view.zone)}
        ${!state.brands.length && html` No brand is watched: <${Link} to=${{ tab: "setup" }}>add yours<//>.`}
      </p>
      <${Models} period=${overview.period} />
    <//>
  `;
}

function coverageOf({ state, until } = {}, zone) {
  const learning = ` Alerts are still learning what is usual${until ? `, until about ${when(until, zone)}` : ""}.`;
  return { learning, covered: " Alerts are on.", silent: " Alerts are silent, as no tweets are coming." }[state];
}

function Models({ period: { start, end } }) {
  const view = useView();
  const { data: models = [] } = useAnswer(() => get("models", { brand: view.brand, start, end }), scopeOf(view));
  return (
    models.length > 1 &&
    html`<p class="problem">
      ${models.length} models labelled this period, the newest since about ${when(models.at(-1).first, view.zone)}.
      A change there may be the model's. <code>moodwire relabel</code> gives all tweets the present one.
    </p>`
  );
}

function ChartButtons() {
  const view = useView();
  const [run, error] = useAction();
  const toChart = (changes) => {
    document.querySelector(".chart").focus({ preventScroll: true }); // the button may disappear, and take the focus
    go(changes);
  };
  async function findWorst() {
    const hour = await get("worst-hour", scopeOf(view));
    if (!hour) throw new Error("no hour of this period has a negative mention");
    go({ ...zoomedTo(view, hour.start, hour.end), about: "negative" });
  }
  return html`
    <span class="row">
      <${Problem} error=${error} />
      ${view.wider && html`<button onClick=${() => toChart({ period: view.wider, wider: "" })}>Zoom out</button>`}
      <button title="The 60 minutes with the most negative mentions" onClick=${() => run(findWorst())}>
        Worst hour
      </button>
    </span>
  `;
}

/** What set a chosen period apart from the week before it. For the worst hour, that is said of its complaints. */
function Story() {
  const view = useView();
  const isChosen = view.period.includes("..");
  const within = { label: view.about };
  const asked = { ...scopeOf(view), ...within };
  const { data, busy } = useAnswer(async () => isChosen && get("story", asked), asked, 60_000);
  if (isChosen && busy) return html`<p class="story quiet" aria-busy="true">Reading this period's tweets…</p>`;
  return isChosen && data?.summary && html`
    <div class="story">
      <${Summary}>${data.summary}<//>
      <${Leads} leads=${data.leads} within=${within} />
      <${Fold} title="Examples" name="story"><${Examples} examples=${data.examples} /><//>
    </div>
  `;
}

function Talk() {
  const answer = useData("topics", scopeOf(useView()), 30_000);
  const group = ([title, topics]) => html`<h3>${title}</h3><${TopicList} topics=${topics.slice(0, 3)} />`;
  return html`
    <${Panel} title="What people are saying" name="talk"
      action=${html`<${Link} to=${{ tab: "topics" }}>All topics<//>`}>
      <${Loaded} answer=${answer}>
        ${(data) =>
          (data.topics.length ? groupsOf(data).map(group) : html`<${Empty}>No theme stands out.<//>`)}
      <//>
    <//>
  `;
}

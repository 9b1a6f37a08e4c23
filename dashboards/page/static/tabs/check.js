// Asks for the labels of random mentions, which tell how often the model is right on this store.

import { useState } from "preact/hooks";
import { change, useAction, useData } from "../lib/api.js";
import { useKeptForVisit } from "../lib/kept.js";
import { html, useMayChange, useView } from "../lib/page.js";
import { ALL, Link, toTweets } from "../lib/view.js";
import { counted, number, when } from "../lib/words.js";
import { Empty, LabelButtons, Loaded, Panel, Problem } from "../parts/common.js";
import { Text, handleOf } from "../parts/post.js";

const isSame = (a, b) => a.id === b.id && a.brand === b.brand;

export function Check() {
  const answer = useData("checks", {}, 10_000);
  const mayChange = useMayChange();
  return html`
    <${Loaded} answer=${answer}>
      ${(checks) => html`
        <div class="columns">
          ${mayChange && html`<div><${Queue} queue=${checks.queue} /></div>`}
          <div><${Accuracy} ...${checks} /></div>
        </div>
      `}
    <//>
  `;
}

function Queue({ queue }) {
  const view = useView();
  const [given, setGiven] = useKeptForVisit("checks given", []); // each {item, label, said}
  const [pinned, setPinned] = useState(null); // the one on screen stays there, while the queue is drawn again
  const [run, error] = useAction();
  const open = queue.filter((item) => !given.some((answer) => isSame(answer.item, item)));
  const item = pinned?.isBack ? pinned : (open.find((other) => pinned && isSame(other, pinned)) ?? open[0]);
  if (item && !(pinned && isSame(item, pinned))) setPinned(item);
  const last = given.at(-1);

  async function answer(label) {
    const { model_said } = await change("check", { id: item.id, brand: item.brand, label });
    setGiven((earlier) => [...earlier.filter((its) => !isSame(its.item, item)), { item, label, said: model_said }]);
    setPinned((now) => (now && isSame(now, item) ? null : now));
  }
  function back() {
    if (!last) return;
    setGiven(given.slice(0, -1));
    setPinned({ ...last.item, isBack: true });
  }
  const agreement = last?.said === last?.label ? "agreed" : `said ${last.said}`;
  const question = item && (item.brand === ALL ? "What is its mood?" : `How does it speak of ${item.brand}?`);
  return html`
    <${Panel} title="Check these" name="check"
      note="Random mentions from the whole store. An answer only measures: it moves no chart, and trains nothing.">
      <div class="stack">
        ${!item && html`<${Empty}>No mention is left to check.<//>`}
        ${item && html`
          <div class="asked" aria-live="polite">
            ${item.earlier.map((text) => html`<blockquote dir="auto">${text}</blockquote>`)}
            <p class="byline"><strong>${handleOf(item)}</strong><span>${when(item.created_at, view.zone)}</span></p>
            <${Text}>${item.text}<//>
          </div>
          <div role="group" aria-label=${question}>
            <h3>${question}</h3>
            <p class="row">
              <${LabelButtons} choose=${(label) => run(answer(label))} />
              <button onClick=${() => run(answer(null))}>Can't tell</button>
            </p>
          </div>
        `}
        <${Problem} error=${error} />
        <p class="row quiet">
          <button aria-disabled=${!last} onClick=${back}>Back</button>
          ${last?.label && `You said ${last.label}, and the model ${agreement}.`}
        </p>
      </div>
    <//>
  `;
}

function Accuracy({ accuracy, answered, right, unclear, needed }) {
  const mayChange = useMayChange();
  const percent = (value) => `${Math.round(value)}%`;
  return html`
    <${Panel} title="How often the model is right" name="accuracy">
      <div class="stack">
        ${accuracy && html`
          <p class="value">${percent(accuracy.value)}</p>
          <p>
            Very likely between ${percent(accuracy.low)} and ${percent(accuracy.high)} (a 95% interval).
            More answers narrow that.
          </p>
        `}
        ${!accuracy && html`
          <p>
            ${mayChange ? `Answer ${number(needed)} more to see.` : `It needs ${counted(needed, "more answer")}.`}${" "}
            With fewer, the figure would be mostly chance.
          </p>
          <progress value=${answered} max=${answered + needed} />
        `}
        <p class="quiet" hidden=${!answered && !unclear}>
          It agreed with ${number(right)} of ${counted(answered, "answer")}
          ${unclear > 0 && `, leaving out ${number(unclear)} where you could not tell`}.
        </p>
        <p class="quiet">
          ${mayChange && "To teach the model, open a tweet and correct it. "}
          <${Link} to=${toTweets({ corrected: "true", brand: ALL, period: "all" })}>See the corrections so far<//>.
        </p>
      </div>
    <//>
  `;
}

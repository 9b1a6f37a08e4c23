// Mood and volume over time. A step's place follows from its real time, so no two can overlap.

import { useState } from "preact/hooks";
import { html, useView } from "../lib/page.js";
import { go, zoomedTo } from "../lib/view.js";
import { LABELS, duration, number, seconds, short, sum, when } from "../lib/words.js";

const PARTS = [...LABELS, "unscored"]; // of a bar, from the bottom up
const FEWEST_FOR_A_SHARE = 10;
const TREND_STEPS = 24;
const WIDEST_REACH = 8; // steps to each side
const MOST_TICKS = 8;
const ROUND_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
const keyTo = (label) => html`<span class="key ${label}">${label}</span>`;
const SHARES_TITLE = html`Share that is ${keyTo("negative")} and ${keyTo("positive")}`;

/** Drawings are 100 by 100, and are stretched to their place. */
const Drawing = ({ children, ...more }) =>
  html`<svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" ...${more}>${children}</svg>`;
const placeIn = (edges) => (time) => Math.min(100, Math.max(0, (100 * (time - edges[0])) / (edges.at(-1) - edges[0])));

/** Each step's share of a label. A step with few tweets borrows from its neighbours; an empty one has null. */
function shares(series, label) {
  return series.map((own, n) => {
    for (let reach = 0; sum(own) && reach <= WIDEST_REACH; reach++) {
      const near = series.slice(Math.max(0, n - reach), n + reach + 1);
      if (sum(near.flat()) >= FEWEST_FOR_A_SHARE) return sum(near.map((counts) => counts[label])) / sum(near.flat());
    }
    return null;
  });
}

/** A line through values from 0 to 1. It breaks at a null, and a lone value is drawn as a dot. */
function Line({ edges, values, tone }) {
  const x = placeIn(edges);
  const point = (value, n) => `${x((edges[n] + edges[n + 1]) / 2).toFixed(2)} ${(100 - 100 * value).toFixed(2)}`;
  const path = values.map((value, n) =>
    value === null ? "" : (values[n - 1] ?? null) === null ? `M${point(value, n)}h0` : `L${point(value, n)}`,
  );
  return html`<path class="line ${tone}" d=${path.join("")} />`;
}

/** Marks the shifts in a strip under the chart, since bands behind the chart would hide one another. */
function Marks({ edges, shifts }) {
  const x = placeIn(edges);
  const mark = (shift) => {
    const [from, to] = [x(seconds(shift.started_at)), shift.ended_at ? x(seconds(shift.ended_at)) : 100];
    return html`
      <i class=${shift.kind} title="A ${shift.kind} incident"
        style=${{ right: `${100 - to}%`, width: `${to - from}%` }} />
    `;
  };
  return html`<div class="marks">${shifts.map(mark)}</div>`;
}

/** One brand's negative share, on the same scale as every other's. */
export function Trend({ edges, series, shifts }) {
  const size = Math.ceil(series.length / TREND_STEPS);
  const starts = [...series.keys()].filter((n) => n % size === 0);
  const joined = starts.map((n) => LABELS.map((_, label) => sum(series.slice(n, n + size).map((step) => step[label]))));
  const fewer = [...starts.map((n) => edges[n]), edges.at(-1)];
  return html`
    <div class="trend">
      <${Drawing}><${Line} edges=${fewer} values=${shares(joined, 0)} tone="negative" /><//>
      <${Marks} edges=${edges} shifts=${shifts} />
    </div>
  `;
}

export function Bars({ counts, tone }) {
  const [most, width] = [Math.max(1, ...counts), 100 / counts.length];
  const bar = (count, n) =>
    html`<rect x=${n * width} width=${0.8 * width} y=${100 - (100 * count) / most} height=${(100 * count) / most} />`;
  return html`<${Drawing} class="bars ${tone}">${counts.map(bar)}<//>`;
}

/** The next round number whose half is also whole, for the top of an axis. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [1, 2, 3, 4, 6, 8, 10].map((n) => n * unit).find((top) => top >= value && top % 2 === 0);
}

function Plot({ title, scale, children }) {
  return html`
    <h3>${title}</h3>
    <div class="plot">
      <div class="scale" aria-hidden="true">${scale.map((text) => html`<span>${text}</span>`)}</div>
      <${Drawing}><path class="grid" d="M0 0h100M0 50h100M0 100h100" />${children}<//>
    </div>
  `;
}

export function Chart({ edges, step, series, unscored, shifts }) {
  const view = useView();
  const volumes = series.map((counts, n) => [...counts, unscored[n]]);
  const [cursor, setCursor] = useState(null); // the start of the step that is pointed at
  const [anchor, setAnchor] = useState(null); // that of the step where a drag began
  const x = placeIn(edges);
  const at = edges.slice(0, -1).indexOf(cursor);
  const top = roundUp(Math.max(...volumes.map(sum)));
  /** The start and end of the steps from one to another, which may be given in either order. */
  const covered = (one, other) => [Math.min(one, other), edges.find((edge) => edge > Math.max(one, other))];
  const zoom = (one, other) => {
    const [from, end] = covered(one, other);
    if (from > edges[0] || end < edges.at(-1)) go(zoomedTo(view, from, end));
    setCursor(null);
  };
  const pointed = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return edges.slice(0, -1).findLast((edge) => x(edge) <= (100 * (event.clientX - box.left)) / box.width) ?? edges[0];
  };
  // Only a mouse drags. A finger scrolls the page, and its tap chooses a step.
  const handlers = {
    onPointerDown(event) {
      if (event.pointerType !== "mouse" || event.button) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      setAnchor(pointed(event));
    },
    onPointerMove: (event) => event.pointerType === "mouse" && setCursor(pointed(event)),
    onPointerLeave: (event) => event.pointerType === "mouse" && setCursor(null),
    onPointerUp(event) {
      if (anchor !== null && anchor !== pointed(event)) zoom(anchor, pointed(event));
      else setCursor(pointed(event));
      setAnchor(null);
    },
    onDblClick: () => view.wider && go({ period: view.wider, wider: "" }),
    onKeyDown(event) {
      const last = series.length - 1;
      const next = {
        ArrowLeft: at < 0 ? last : Math.max(0, at - 1),
        ArrowRight: Math.min(last, at + 1),
        Home: 0,
        End: last,
      }[event.key];
      if (next !== undefined) setCursor(edges[next]);
      else if (event.key === "Enter" && at >= 0) zoom(cursor, cursor);
      else return;
      event.preventDefault();
    },
  };
  const stack = (counts, n) => {
    const width = x(edges[n + 1]) - x(edges[n]);
    const part = (label, place) => {
      const [upTo, height] = [sum(counts.slice(0, place + 1)), counts[place]].map((count) => (100 * count) / top);
      return height > 0 && html`
        <rect class=${label} x=${x(edges[n]) + 0.08 * width} width=${0.84 * width} y=${100 - upTo} height=${height} />
      `;
    };
    return html`<g>${PARTS.map(part)}</g>`;
  };
  const [from, to] = covered(anchor ?? cursor, cursor);
  return html`
    <div class="chart" tabindex="0" role="group"
      aria-label="Chart. The arrow keys choose a step, and Enter zooms in on it." ...${handlers}>
      ${at >= 0 && html`<div class="cursor" style=${{ left: `${x(from)}%`, right: `${100 - x(to)}%` }} />`}
      <${Plot} title=${SHARES_TITLE} scale=${["100%", "50%", "0%"]}>
        <${Line} edges=${edges} values=${shares(series, 2)} tone="positive" />
        <${Line} edges=${edges} values=${shares(series, 0)} tone="negative" />
      <//>
      <${Marks} edges=${edges} shifts=${shifts} />
      <${Plot} title="Mentions per ${step > 7 * 86400 ? "step" : duration(step)}"
        scale=${[short(top), short(top / 2), "0"]}>
        ${volumes.map(stack)}
      <//>
      <div class="ticks" aria-hidden="true">
        ${ticksOf(edges, step, view.zone).map(({ time, text }) =>
          html`<span style=${{ left: `${x(time)}%` }}>${text}</span>`)}
      </div>
    </div>
    <div class="readout row" aria-live="polite">
      ${at < 0 && html`
        <span class="quiet for-mouse">Drag across the chart to zoom in.</span>
        <span class="quiet for-touch">Tap the chart to read it, or to zoom in.</span>
      `}
      ${at >= 0 && html`
        <strong>${when(cursor, view.zone, "step")}</strong>
        ${PARTS.slice(0, unscored[at] ? 4 : 3).map((part, n) =>
          html`<span class="tag ${part}">${number(volumes[at][n])} ${part}</span>`)}
        <button class="for-touch" onClick=${() => zoom(cursor, cursor)}>Zoom in</button>
      `}
    </div>
  `;
}

/** The edges that get a label: the few that are roundest on the zone's own clock. */
function ticksOf(edges, step, zone) {
  const inner = edges.slice(0, -1).map((time) => {
    const [hour, minute] = when(time, zone, "time").split(":").map(Number);
    return { time, minutes: 60 * hour + minute };
  });
  const roundTo = (minutes) => inner.filter((edge) => edge.minutes % minutes === 0);
  const round = ROUND_MINUTES.map(roundTo).find((chosen) => chosen.length <= MOST_TICKS) ?? roundTo(1440);
  const style = (minutes) => (minutes ? "time" : step > 7 * 86400 ? "month" : "day");
  return round
    .filter((_, n) => n % Math.ceil(round.length / MOST_TICKS) === 0)
    .map(({ time, minutes }) => ({ time, text: when(time, zone, style(minutes)) }));
}

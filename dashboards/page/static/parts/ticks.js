// Which of a chart's edges get a label: the roundest few on the zone's own clock.

import { when } from "../lib/words.js";

const MOST = 8;
const MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];

export function ticksOf(edges, step, zone) {
  const clock = new Intl.DateTimeFormat("en", { timeZone: zone, hourCycle: "h23", timeStyle: "short" });
  const inner = edges.slice(0, -1).map((time) => {
    const [hour, minute] = clock
      .format(1000 * time)
      .split(":")
      .map(Number);
    return { time, minutes: 60 * hour + minute };
  });
  const roundTo = (minutes) => inner.filter((edge) => edge.minutes % minutes === 0);
  const round = MINUTES.map(roundTo).find((chosen) => chosen.length <= MOST) ?? roundTo(1440);
  const style = (minutes) => (minutes ? "time" : step > 7 * 86400 ? "month" : "day");
  return round
    .filter((_, n) => n % Math.ceil(round.length / MOST) === 0)
    .map(({ time, minutes }) => ({ time, text: when(time, zone, style(minutes)) }));
}

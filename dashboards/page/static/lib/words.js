// Numbers and times, as they are shown. Times are Unix seconds, or ISO text.

export const LABELS = ["negative", "neutral", "positive"];
export const INTENTS = ["harm", "leaving", "complaint", "question", "wish", "praise", "news", "advert", "other"];

export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const number = (value) => value.toLocaleString();
export const short = (value) => value.toLocaleString("en", { notation: "compact" });
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const about = (isEstimate) => (isEstimate ? "about " : "");
export const joined = (parts) => parts.filter(Boolean).join(" · ");
export const brandName = (brand) => (brand === "all" ? "All tweets" : brand);
export const sentence = (text) =>
  text.replace(/^(?!moodwire)[a-z]/, (first) => first.toUpperCase()).replace(/([^.?^\n])$/, "$1.");
export const seconds = (time) => (typeof time === "number" ? time : Date.parse(time) / 1000);

const languages = new Intl.DisplayNames(["en"], { type: "language" });
export const languageName = (code) => (/^(?!und)[a-z]{2,3}$/.test(code) ? languages.of(code) : "an unknown language");

const UNITS = { day: 86400, hour: 3600, minute: 60 };

export function duration(length) {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => length % size === 0) ?? ["second", 1];
  return length === size ? unit : counted(length / size, unit);
}

const DAY = { day: "numeric", month: "short" };
const TIME = { hour: "numeric", minute: "2-digit" };
const STYLES = {
  moment: { ...DAY, ...TIME, year: "numeric" },
  // With the zone's name, as the clocks may show one hour twice.
  step: { ...DAY, ...TIME, year: "numeric", weekday: "short", timeZoneName: "short" },
  second: { ...DAY, ...TIME, second: "2-digit" },
  time: TIME,
  day: DAY,
  month: { month: "short", year: "numeric" },
};
const formats = new Map();

function formatOf(style, zone) {
  const key = `${style} ${zone}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(undefined, { ...STYLES[style], timeZone: zone }));
  return formats.get(key);
}

export const when = (time, zone, style = "moment") => formatOf(style, zone).format(1000 * seconds(time));

export function isZone(zone) {
  try {
    return Boolean(formatOf("time", zone));
  } catch {
    return false;
  }
}

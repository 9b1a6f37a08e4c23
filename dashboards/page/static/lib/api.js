// Asks the server, and keeps asking while the answer is on screen.

import { useEffect, useState } from "preact/hooks";

const PATIENCE_MS = 60_000;
const REST = 5; // times as long as a slow answer took, so that an open page does not hold up the labelling
const askers = new Set();

export const addressOf = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

async function request(address, options, patience = PATIENCE_MS) {
  let reply, text;
  try {
    reply = await fetch(address, { ...options, signal: AbortSignal.timeout(patience) });
    text = await reply.text();
  } catch {
    throw new Error("moodwire does not answer");
  }
  if (!reply.ok) throw Object.assign(new Error(text), { status: reply.status });
  return JSON.parse(text);
}

export const get = (path, query, patience) => request(addressOf(path, query), {}, patience);

export function post(path, body) {
  const headers = { "content-type": "application/json" };
  return request(addressOf(path), { method: "POST", headers, body: JSON.stringify(body) });
}

const refresh = () => askers.forEach((ask) => ask());
document.addEventListener("visibilitychange", () => document.hidden || refresh());

/** A post after which all that is on screen is asked for again. */
export const change = (path, body) => post(path, body).finally(refresh);

/**
 * Calls `work` now and `everyMs` later, until `key` changes.
 * It may ask whether it is still wanted, and says whether it was answered.
 */
export function useRepeated(work, key, everyMs) {
  useEffect(() => {
    let timer;
    let turns = 0;
    async function ask() {
      clearTimeout(timer);
      const [turn, began] = [++turns, performance.now()];
      const isAnswered = await work(() => turn === turns);
      const rest = Math.max(everyMs, isAnswered ? REST * Math.min(performance.now() - began, everyMs) : 0);
      if (everyMs && turn === turns) timer = setTimeout(() => document.hidden || ask(), rest);
    }
    askers.add(ask);
    ask();
    return () => {
      turns++;
      askers.delete(ask);
      clearTimeout(timer);
    };
  }, [JSON.stringify(key)]);
}

/**
 * `{data, error, at, busy}`. While it is `busy`, the data is that of the last key.
 * Data outlives an outage, but not a refusal: that may say that it was deleted.
 */
export function useAnswer(ask, key, everyMs) {
  const [answer, setAnswer] = useState({});
  const asked = JSON.stringify(key);
  async function work(isWanted) {
    try {
      const data = await ask();
      if (isWanted()) setAnswer({ asked, data, at: Date.now() / 1000 });
      return true;
    } catch (error) {
      if (isWanted()) setAnswer((last) => ({ ...(last.asked === asked && !isRefusal(error) && last), asked, error }));
    }
  }
  useRepeated(work, key, everyMs);
  return answer.asked === asked ? answer : { data: answer.data, busy: true };
}

export const useData = (path, query, everyMs = 3000) => useAnswer(() => get(path, query), [path, query], everyMs);
export const isRefusal = (error) => error?.status < 500;

/** A value that is being typed, once the typing pauses. */
export function useSettled(value, waitMs = 250) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), waitMs);
    return () => clearTimeout(timer);
  }, [JSON.stringify(value)]);
  return settled;
}

/** `[run, error]`, for a button's request, whose failure is shown beside it. */
export function useAction() {
  const [error, setError] = useState(null);
  return [(promise) => promise.then(() => setError(null), setError), error];
}

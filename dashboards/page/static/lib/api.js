// Asks the server, and keeps asking while the answer is on screen.

import { useEffect, useState } from "preact/hooks";

const PATIENCE_MS = 60_000;
// After a slow answer we wait this many times as long as it took, so that an open page does not slow the labelling.
const REST = 5;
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

/** Sends a change, and then asks again for everything that is on screen. */
export const change = (path, body) => post(path, body).finally(refresh);

/**
 * Calls `work` now and then every `everyMs`, until `key` changes.
 * `work` is given a function that tells whether its answer is still wanted, and returns whether it got one.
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
 * Returns `{data, error, at, busy}`. While it is `busy`, the data is still that of the previous key.
 * The data stays through an outage. It is dropped on a refusal, which may mean that it was deleted.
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

/** Follows a value that is being typed, but changes only when the typing pauses. */
export function useSettled(value, waitMs = 250) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), waitMs);
    return () => clearTimeout(timer);
  }, [JSON.stringify(value)]);
  return settled;
}

/** Returns `[run, error]` for a button's request, so that a failure can be shown beside the button. */
export function useAction() {
  const [error, setError] = useState(null);
  return [(promise) => promise.then(() => setError(null), setError), error];
}

// Asks the server, and keeps asking while the answer is on screen.

import { useEffect, useRef, useState } from "preact/hooks";
import { useView } from "./page.js";

const PATIENCE_MS = 60_000;
// After a slow answer we wait this many times as long as it took, so that an open page does not slow the labelling.
const REST = 5;
const RETRY_MS = 3000;
// An answer that is renewed less often than this is costly, and no change of ours is urgent for it.
const SELDOM_MS = 30_000;
const askers = new Map(); // each with the time between its questions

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

const refresh = (longestMs = Infinity) => askers.forEach((everyMs, ask) => everyMs <= longestMs && ask());
document.addEventListener("visibilitychange", () => document.hidden || refresh());

const unanswered = new Map(); // the changes that are on their way, by what they say

/**
 * Sends a change, and then asks again for everything that is on screen.
 * Changes arrive in the order in which they were made, and one that is still on its way is not sent again.
 */
export function change(path, body) {
  const key = JSON.stringify([path, body]);
  if (!unanswered.has(key)) {
    const sent = Promise.allSettled(unanswered.values()).then(() => post(path, body));
    unanswered.set(key, sent.finally(() => unanswered.delete(key) && refresh(SELDOM_MS)));
  }
  return unanswered.get(key);
}

/**
 * Calls `work` now and then every `everyMs`, until `key` changes. Without `everyMs`, it stops at the first answer.
 * `work` is given a function that tells whether its answer is still wanted, and returns whether it got one.
 */
export function useRepeated(work, key, everyMs = 0) {
  useEffect(() => {
    let timer;
    let turns = 0;
    async function ask() {
      clearTimeout(timer);
      const [turn, began] = [++turns, performance.now()];
      const isAnswered = await work(() => turn === turns);
      const rest = isAnswered ? REST * Math.min(performance.now() - began, everyMs) : 0;
      if (turn !== turns || (isAnswered && !everyMs)) return;
      timer = setTimeout(() => document.hidden || ask(), Math.max(everyMs || RETRY_MS, rest));
    }
    askers.set(ask, everyMs);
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
      return isRefusal(error);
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

/**
 * Returns `[run, error]` for a button's request, so that a failure can be shown beside the button.
 * It is shown until the view changes, or the `subject` does, such as a form's fields.
 */
export function useAction(subject) {
  const cause = useRef();
  cause.current = JSON.stringify([useView(), subject]);
  const [failure, setFailure] = useState(null);
  if (failure && failure.cause !== cause.current) setFailure(null);
  const run = (promise) => promise.then(() => setFailure(null), (error) => setFailure({ cause: cause.current, error }));
  return [run, failure?.error];
}

// The room's stored messages: the latest page, and as many earlier ones as were asked for.

import * as api from "./api.js";
import { room } from "./rooms.js";

const PAGE = 50;

export const history = { messages: [], more: false, loaded: false };

let [asked, applied] = [0, 0];

/** Out of touch with the agent, the page cannot say that a turn is still running. */
function onDisconnect(error) {
  for (const message of history.messages) message.running = false;
  throw error;
}

export async function loadLatest() {
  const number = ++asked;
  const { messages, more } = await api.get("messages", { room, limit: PAGE }).catch(onDisconnect);
  if (number < applied) return; // A later answer has overtaken this one.
  applied = number;
  const overlap = more ? history.messages.findIndex(({ id }) => id === messages[0].id) : -1;
  if (overlap < 0) Object.assign(history, { messages, more, loaded: true });
  else {
    history.more ||= overlap === 0;
    history.messages = [...history.messages.slice(0, overlap), ...messages];
  }
}

export async function loadEarlier() {
  const before = history.messages[0].id;
  const { messages, more } = await api.get("messages", { room, limit: PAGE, before });
  if (history.messages[0]?.id !== before) return;
  Object.assign(history, { messages: [...messages, ...history.messages], more });
}

// What the log shows: the history and the outbox, as one list of plain items.

import { history } from "./history.js";
import { drop, outbox } from "./outbox.js";

/** The Stop button's messages begin their ids with this, and are left out with their replies. */
export const STOP_PREFIX = "stop-button-";

const isShown = ({ id, replyTo }) => !(replyTo ?? id).startsWith(STOP_PREFIX);

/** Say how a turn without an answer stands. */
function turnStatus(message, isLast) {
  const sent = outbox.get(message.id);
  if (sent?.running) return { running: true, draft: sent.draft };
  if (message.stopped || sent?.outcome?.stopped) return { draft: sent?.draft, remark: "Stopped." };
  if (sent?.outcome) return { remark: "The agent did not answer." };
  if (message.running) return { running: true, draft: message.draft };
  const isStored = message !== sent;
  if (message.automated || (isStored && !isLast)) return { error: message.error };
  // The agent keeps no bytes of a user's files, so only the tab that sent them can do so again.
  const isWhole = !message.attachments.length || sent?.files;
  return {
    error: message.error || sent?.error || "No answer is stored for this message.",
    retry: isWhole && { id: message.id, text: message.text },
    discard: !isStored && message.id,
  };
}

function turnItems(message, progress) {
  const { id, text, attachments, automated, actions = [] } = message;
  const calls = actions.map((action, index) => {
    const isRunning = progress.running && action.outcome === "unknown";
    const outcome = isRunning ? "running" : action.outcome;
    return { kind: "action", id: `call ${index} of ${id}`, ...action, outcome };
  });
  const isSilent = !Object.values(progress).some(Boolean);
  return [
    { kind: "user", id, text, attachments, automated },
    ...calls.filter(({ outcome }) => outcome !== "asked"),
    ...(isSilent ? [] : [{ kind: "progress", id: `progress of ${id}`, ...progress }]),
  ];
}

/** The answer as the stream gave it. It stands in until the history has it, if it ever does. */
function streamedAnswer({ id, outcome, endedAt }) {
  const answer = { id: `answer to ${id}`, role: "assistant", replyTo: id, timestamp: endedAt };
  return { ...outcome, ...answer, text: outcome.fullText };
}

/** Return the history, with what only the outbox knows in its place. */
function withOutbox(stored) {
  const messages = [...stored];
  const place = (id) => messages.findLastIndex((each) => [each.id, each.replyTo].includes(id));
  for (const entry of outbox.values()) {
    if (stored.some(({ replyTo }) => replyTo === entry.id)) {
      if (!entry.running) drop(entry.id);
      continue;
    }
    if (place(entry.id) < 0) {
      // One that the history leaves out, such as a blocked one, stays where it was sent.
      entry.after ??= messages.at(-1)?.id ?? "";
      messages.splice(entry.outcome ? place(entry.after) + 1 : Infinity, 0, entry);
    }
    if (entry.outcome?.fullText) messages.splice(place(entry.id) + 1, 0, streamedAnswer(entry));
  }
  return messages;
}

/** Return the items, oldest first. Each has an `id` and a `kind`. */
export function transcript() {
  const messages = withOutbox(history.messages.filter(isShown));
  const last = messages.findLast(({ role }) => role !== "assistant");
  const answered = new Set(messages.map(({ replyTo }) => replyTo));
  const said = new Set(messages.filter(({ id }) => answered.has(id)).map(({ text }) => text));
  const isWaiting = ({ id }) => !said.has(`/approve ${id}`) && !said.has(`/deny ${id}`);

  return messages.flatMap((message) => {
    if (message.role === "assistant") {
      return { kind: "agent", ...message, waiting: message.approvals.filter(isWaiting) };
    }
    if (answered.has(message.id)) return turnItems(message, {});
    return turnItems(message, turnStatus(message, message === last));
  });
}

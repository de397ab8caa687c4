// The chat: keeps the log in step with the transcript, and does what its buttons ask.

import * as api from "./api.js";
import { hint, showBusy, startComposer } from "./composer.js";
import { byId, showItems } from "./dom.js";
import { history, loadEarlier, loadLatest } from "./history.js";
import { htmlOf, prepare } from "./markdown.js";
import { DRAW, markdownOf } from "./messages.js";
import { deliver, drop, outbox } from "./outbox.js";
import { newId, room } from "./rooms.js";
import { STOP_PREFIX, transcript } from "./transcript.js";

const REDRAW_MS = 60;
const [scroller, log] = ["scroller", "log"].map(byId);

let afterTurn;
let following = true;
let [drawing, outdated] = [false, false];

export const isBusy = () => transcript().some((item) => item.running);

async function draw() {
  const items = transcript();
  await prepare(items.map(markdownOf).filter(Boolean));
  const anchor = log.firstChild;
  const top = anchor?.getBoundingClientRect().top;
  const rendered = items.map((item) => ({ ...item, html: htmlOf(markdownOf(item)) }));
  showItems(log, rendered, (item, old) => DRAW[item.kind](item, chat, old));
  byId("earlier").hidden = !history.more;
  byId("welcome").hidden = !history.loaded || items.length > 0;
  showBusy(isBusy());
  // Earlier messages go in above the reader, who stays in place.
  if (anchor?.isConnected) scroller.scrollTop += anchor.getBoundingClientRect().top - top;
}

/** Draw soon. However fast tokens come, one drawing is under way at a time. */
async function redraw() {
  outdated = true;
  if (drawing) return;
  drawing = true;
  try {
    while (outdated) {
      outdated = false;
      await draw();
      await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
    }
  } finally {
    drawing = false;
  }
}

export async function refreshChat() {
  await loadLatest().finally(redraw);
}

const showError = (error) => hint(error.message);

function changed({ type }) {
  redraw();
  if (type === "action") refreshChat().catch(showError);
  if (type === "end") afterTurn();
}

/** Begin a turn, or return false if one is under way. */
function begin(message) {
  if (isBusy()) {
    hint("An answer is under way. Wait for it, or press Stop.");
    return false;
  }
  following = true;
  showBusy(true);
  deliver(message, changed);
  return true;
}

const chat = {
  send(text, files = []) {
    if (text.toLowerCase() === "/stop" && isBusy()) return chat.stop();
    // Typing a failed message again is a retry too.
    const failed = transcript().at(-1)?.retry;
    if (failed?.text === text && !files.length) return chat.retry(failed);
    return begin({ id: newId(), text, files });
  },
  retry: (message) => begin({ ...message, files: outbox.get(message.id)?.files }),
  discard(id) {
    drop(id);
    redraw();
  },
  stop() {
    api.post("chat", { text: "/stop", room, id: STOP_PREFIX + newId() }).then(afterTurn, showError);
    return true;
  },
};

/** `refresh` is called whenever a turn has ended. */
export function startChat(refresh) {
  afterTurn = refresh;
  startComposer(chat);
  byId("earlier").onclick = () => {
    following = false;
    loadEarlier().then(redraw, showError);
  };
  let lastTop = 0;
  scroller.onscroll = () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 48;
    if (atEnd || scroller.scrollTop < lastTop) following = atEnd;
    lastTop = scroller.scrollTop;
  };
  const follow = new ResizeObserver(() => following && scroller.scrollTo(0, scroller.scrollHeight));
  for (const node of [log, scroller]) follow.observe(node);
}

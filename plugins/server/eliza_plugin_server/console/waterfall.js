// Spans as rows of bars on one time axis.

import { element } from "./dom.js";
import { duration } from "./format.js";

/** When the first of `spans` began, and how long it was until the last had ended. */
export function extent(spans) {
  const start = Math.min(...spans.map((span) => span.start));
  const end = Math.max(...spans.map((span) => span.start + span.seconds));
  return { start, seconds: end - start };
}

function row(span, axis, label) {
  const offset = span.start - axis.start;
  const bar = element("span", "bar");
  bar.style.setProperty("--from", offset / axis.seconds || 0);
  bar.style.setProperty("--length", span.seconds / axis.seconds || 0);
  const track = element("span", "track", bar);
  track.role = "img";
  track.title = `Began after ${duration(offset)}`;
  const [name, detail] = label(span);
  const node = element(
    "li",
    span.error ? "step failed" : "step",
    element("span", "kind", span.kind),
    element("span", "name", name, " ", element("span", "quiet", detail)),
    track,
    element("span", "time", duration(span.seconds)),
    span.error && element("p", "note bad", span.error),
  );
  node.dataset.kind = span.kind;
  return node;
}

/** Draw `spans` in order of starting. `label(span)` gives a row's name and its lesser detail. */
export function waterfall(spans, axis, label) {
  const ends = [element("span", "", "0"), element("span", "", duration(axis.seconds))];
  const scale = element("li", "scale", element("span", "quiet", ...ends));
  scale.ariaHidden = "true";
  const rows = spans.toSorted((a, b) => a.start - b.start).map((span) => row(span, axis, label));
  return element("ol", "waterfall", scale, ...rows);
}

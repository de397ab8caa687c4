// Why each plugin is or is not running, and how long it took to start.

import { byId, element, setText, showItems } from "./dom.js";
import { count, duration } from "./format.js";
import { extent, waterfall } from "./waterfall.js";

// The states, the most urgent first.
const TONES = {
  failed: "bad",
  degraded: "bad",
  missing: "bad",
  "needs-config": "warn",
  pending: "",
  active: "good",
  disabled: "",
};

const urgency = (plugin) => Object.keys(TONES).indexOf(plugin.state);
const inTrouble = (plugin) => ["bad", "warn"].includes(TONES[plugin.state]);
const note = (tone, title, text) => element("p", `note ${tone}`, element("b", "", title), text);

function card({ id, state, reason, remedy, distribution, version, warnings }) {
  return element(
    "article",
    "card plugin",
    element(
      "div",
      "heading",
      element("h2", "", id),
      element("span", `badge ${TONES[state]}`, state.replace("-", " ")),
      element("span", "quiet", [distribution, version].filter(Boolean).join(" ")),
    ),
    element("p", "", reason),
    remedy && note("", "What to do: ", remedy),
    ...warnings.map((warning) => note("warn", "Warning: ", warning)),
  );
}

export function showPlugins(plugins) {
  const sorted = plugins.toSorted(
    (a, b) => urgency(a) - urgency(b) || b.warnings.length - a.warnings.length,
  );
  const disabled = sorted.filter((plugin) => plugin.state === "disabled");
  const chosen = sorted.filter((plugin) => plugin.state !== "disabled");
  showItems(byId("plugin-list"), chosen, card);
  showItems(byId("disabled-list"), disabled, card);
  byId("disabled").hidden = !disabled.length;
  setText(byId("disabled-count"), count(disabled.length, "disabled plugin"));

  const troubled = plugins.filter(inTrouble).length;
  const badge = byId("trouble-count");
  badge.hidden = !troubled;
  badge.title = `${count(troubled, "plugin")} in trouble`;
  setText(badge, String(troubled));
}

function timeline({ spans }) {
  const axis = extent(spans);
  const slowest = spans.reduce((a, b) => (b.seconds > a.seconds ? b : a));
  const finding = `Slowest: ${slowest.plugin} (${slowest.kind}), ${duration(slowest.seconds)}`;
  const label = (span) => [span.plugin, span.name !== span.plugin && span.name];
  return element(
    "div",
    "card body",
    element("h2", "", `Plugins started in ${duration(axis.seconds)}`),
    element("p", "quiet", finding),
    waterfall(spans, axis, label),
  );
}

export function showStartUp(plugins) {
  const spans = plugins.flatMap((plugin) => plugin.spans);
  showItems(byId("timeline"), spans.length ? [{ id: "start-up", spans }] : [], timeline);
}

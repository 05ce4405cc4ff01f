// Pieces that several pages have.
import { h } from "./dom.js";

// Each state has a sign as well as a colour.
export const states = {
  healthy: { sign: "✓", label: "Healthy", tone: "good" },
  pending: { sign: "…", label: "On its way", tone: "info" },
  unhealthy: { sign: "!", label: "Unhealthy", tone: "warn" },
  failed: { sign: "✕", label: "Failed", tone: "bad" },
  drifted: { sign: "≠", label: "Drifted", tone: "drift" },
  unknown: { sign: "?", label: "Unknown", tone: "mute" },
};

export const badge = (tone, ...text) => h(`span.badge.${tone}`, text);

export const stateBadge = (state) => badge(states[state].tone, h("span", { "aria-hidden": "true" }, states[state].sign), states[state].label);

export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: 1 });

export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// words turns AwaitingApproval into "Awaiting approval".
export const words = (name) => name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

export const panel = (id, title, ...body) => h("section.panel", { id }, h("h2", title), body);

export const empty = (...text) => h("p.empty", text);

export const errors = (messages) => (messages ?? []).map((message) => h("p.error", message));

// next shows a next step, in which commands are between backticks.
export const next = (step) => h("p.next", h("b", "Next: "), step.split("`").map((part, i) => (i % 2 ? h("code", part) : part)));

export const table = (headings, rows) =>
  h("div.scroll", h("table.list", h("thead", h("tr", headings.map((text) => h("th", { scope: "col" }, text)))), h("tbody", rows)));

export const row = (...cells) => h("tr", cells.map((cell) => h("td", cell)));

export const search = (params, label) =>
  h("input", { type: "search", name: "q", value: params.get("q") ?? "", placeholder: `${label}  ( / )`, "aria-label": label, autocomplete: "off", spellcheck: "false" });

// matches reports whether some texts have every word of the search.
export function matches(params, ...texts) {
  const all = texts.flat().join(" ").toLowerCase();
  return (params.get("q") ?? "").toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

// distance says how far a time is from now, in its largest unit.
export function distance(time) {
  const seconds = Math.abs(Date.now() - Date.parse(time)) / 1000;
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [1, "second"];
  return plural(Math.floor(seconds / size), unit);
}

// Unhealthy Nodes, as `navarch nodes` lists them.
import { h } from "./dom.js";
import { badge, distance, empty, matches, number, panel, row, search, table } from "./parts.js";

export const source = "nodes";
export const title = () => "Unhealthy Nodes";

const limit = 200;
const tones = new Map([["Gone", "bad"], ["Stopped", "warn"], ["Exists", "info"]]);

export function draw({ nodes, notes }, params) {
  const found = nodes.filter((node) => matches(params, node.member, node.name, node.verdict, node.cause));
  return [
    h("div.toolbar", h("h1", title()), search(params, "Find Nodes")),
    h("section.panel", { id: "nodes-list" },
      found.length === 0
        ? empty(nodes.length > 0 ? "No Node matches." : "No member reports an unhealthy Node.")
        : table(["Member", "Node", "Not ready for", "Machine", "Next", "Cause"], found.slice(0, limit).map(node)),
      found.length > limit && empty(`${number(found.length - limit)} more: search to narrow the list.`)),
    notes && panel("notes", "Why this list may be incomplete", table(["Member", "Note"], notes.map((note) => row(note.member, note.message)))),
  ];
}

function node({ member, name, notReadySince, verdict, next, at, cause }) {
  const when = at && (Date.parse(at) > Date.now() ? `in ${distance(at)}` : "in the next round");
  return row(member, h("b", name), distance(notReadySince), badge(tones.get(verdict) ?? "mute", verdict), [next, when && h("span.quiet", `, ${when}`)], cause);
}

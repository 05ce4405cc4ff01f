// One object: its tree, its rollout, its drift and the scheduler's reasons.
import { h } from "./dom.js";
import { badge, errors, panel, row, stateBadge, table, words } from "./parts.js";
import { reasons } from "./reasons.js";
import { rollout } from "./rollout.js";

export const source = "object";
// Each refresh reads the object itself from the hub.
export const period = 2000;
export const title = (params) => [params.get("namespace"), params.get("name")].filter(Boolean).join("/") || "Object";

export function draw(object, params, { refresh }) {
  return [
    h("div.toolbar", h("h1", title(params)), badge("mute", params.get("kind")), h("span.quiet", object.status.summary)),
    object.status.rollout && rollout(object.status.rollout, object.status.next),
    object.drift && drift(object),
    panel("tree", "Where it is", h("ul.tree", tree(object))),
    reasons(params, object.placement, refresh),
  ];
}

const branch = (line, problems, below) => h("li", h("div.line", line), errors(problems), below?.length > 0 && h("ul", below));

function tree({ status, cells, drift }) {
  // Unhealthy copies come first, so that they are easy to find in a large fleet.
  const copies = cells.toSorted((a, b) => (a.state === "healthy") - (b.state === "healthy"));
  let below = copies.map((cell) => branch([
    h("b.member", cell.name), stateBadge(cell.state), cell.paused && badge("warn", "Paused"), h("span", cell.summary),
    cell.work && h("span.quiet.work", `Work ${cell.work}`),
  ], cell.errors));
  if (status.binding) {
    const { name, conditions, errors } = status.binding;
    const others = errors?.filter((message) => message !== drift?.message);
    below = [branch([name, conditions.map((type) => badge(type === "Drifted" ? "drift" : "good", words(type)))], others, below)];
  }
  if (status.policy) below = [branch(status.policy, [], below)];
  return branch(h("b", status.object), status.errors, below);
}

function drift({ drift, cells }) {
  // Only a user who may read Works has each member's own drift, and may run diff.
  const drifted = cells.filter((cell) => cell.drift && cell.work);
  return panel("drift", ["Drift", badge("drift", drift.reason)],
    drifted.length > 0
      ? table(["Member", "Outcome", "Change"], drifted.map((cell) => row(h("b", cell.name), cell.drift.reason, cell.drift.message)))
      : h("p.text", drift.message),
    drifted.length > 0 && h("p.text.quiet", "To see the values, run ", h("code", "navarch diff"), "."));
}

// The scheduler's reasons, as `navarch explain` gives them.
import { h } from "./dom.js";
import { badge, empty, errors, panel, row, table, words } from "./parts.js";

// Computing the reasons reads every binding, so they are fetched when the placement changes, and otherwise only rarely.
const [minAge, maxAge] = [3000, 60000];

let known = {};

export function reasons(params, placement, refresh) {
  const query = params.toString();
  if (known.query !== query) known = { query, at: 0 };
  const age = Date.now() - known.at;
  if (!known.asking && age > (known.placement === placement && !known.error ? maxAge : minAge)) ask(known, placement).then(refresh);
  return panel("reasons", "Why it is there", known.data ? explain(known.data) : empty(known.error ?? "Working it out…"));
}

async function ask(entry, placement) {
  entry.asking = true;
  const { data, error, trouble } = await fetch(`api/reasons?${entry.query}`).then((response) => response.json()).catch((error) => ({ error: error.message, trouble: true }));
  // While the hub is away, the last reasons stay.
  Object.assign(entry, { data: data ?? (trouble && entry.data), error, placement, asking: false, at: Date.now() });
}

const fact = (label, ...value) => [h("dt", label), h("dd", value)];

function explain({ policy, unclaimed, policies = [], held, placement, affinityGroups = [], failover, requiredBy, members = [], unread }) {
  const weighted = members.some((member) => member.weight);
  const headings = ["Member", "Verdict", ...(weighted ? ["Weight"] : []), "Share", "Room for more", "Overrides"];
  return [
    h("dl.facts",
      fact("Policy", !policies.some((p) => p.result === "Won") && h("p", policy ?? `None: ${unclaimed}`),
        policies.map((p) => h("p.line", badge(p.result === "Won" ? "good" : "mute", words(p.result)), p.policy, h("span.quiet", p.why)))),
      held && fact("Held", held),
      placement && fact("Placement", placement, affinityGroups.map((group) => h("p.quiet", `Group ${group.name}: ${group.message ?? "is in use"}`))),
      failover && fact("Failover", failover.map((sentence) => h("p", sentence))),
      requiredBy && fact("Required by", requiredBy.join(", ")),
      unread && fact("Left out", `You may not read ${unread.join("; ")}`)),
    members.length > 0 && table(headings, members.toSorted((a, b) => b.placed - a.placed).map((member) => verdict(member, weighted))),
  ];
}

function verdict({ name, placed, verdict, error, weight, share, room, limit, overrides }, weighted) {
  return row(
    h(placed ? "b" : "span.quiet", name),
    [verdict, errors(error && [error])],
    ...(weighted ? [weight ?? "–"] : []),
    share ?? "–",
    [room ?? "–", limit && !verdict.endsWith(limit) && h("span.quiet", ` (then it ${limit})`)],
    overrides?.join(", ") ?? "–");
}

// The first page: totals, members and problems.
import { h } from "./dom.js";
import { badge, empty, matches, next, number, panel, plural, search } from "./parts.js";
import { href, objectHref } from "./route.js";

export const source = "fleet";
export const title = () => "Fleet";

const ready = (member) => member.ready === "True";

export function draw(fleet, params, { warning }) {
  const up = fleet.members.filter(ready).length;
  const rank = (member) => (!ready(member) ? 0 : member.paused || member.taints ? 1 : 2);
  const members = fleet.members
    .filter((m) => matches(params, m.name, m.place, m.version, m.mode, m.taints))
    .sort((a, b) => rank(a) - rank(b));
  return [
    h("h1.unseen", "Fleet"),
    h("div.tiles",
      tile("Members ready", `${up}/${fleet.members.length}`, up < fleet.members.length && "bad"),
      tile("Objects", number(fleet.objects), false, href("workloads")),
      tile("Need attention", number(fleet.attention), fleet.attention && "warn", href("workloads", { show: "attention" })),
      tile("Rollouts", number(fleet.rollingOut), fleet.rollingOut && "info", href("workloads", { show: "rollouts" })),
      tile("Drifted", number(fleet.drifted), fleet.drifted && "drift", href("workloads", { show: "drifted" })),
      fleet.nodes !== null && tile("Unhealthy Nodes", number(fleet.nodes), fleet.nodes && "warn", href("nodes"))),
    h("div.columns",
      h("section", { id: "members" },
        h("div.toolbar", h("h2", "Members"), search(params, "Find members")),
        members.length > 0 ? h("div.cards", members.map(card)) : h("div.panel", empty(
          fleet.members.length > 0 ? "No member matches." : ["No members yet. Add one with ", h("code", "navarch join"), "."]))),
      panel("problems", "Problems",
        fleet.causes.length > 0 ? h("ul", fleet.causes.map(cause)) : empty(warning ? "Health is unknown while no manager runs." : "Nothing is unhealthy."),
        fleet.moreCauses > 0 && empty(h("a", { href: href("workloads", { show: "attention" }) }, plural(fleet.moreCauses, "more cause"))))),
  ];
}

const tile = (label, value, tone, link) => h(`${link ? "a" : "div"}.tile.${tone || "plain"}`, { href: link }, h("span", label), h("b", value));

function card(member) {
  const [tone, health] = { True: ["good", "Ready"], False: ["bad", "Not ready"] }[member.ready] ?? ["mute", "Unknown"];
  const facts = [member.version, member.nodes && `${member.nodes} Nodes`, member.place, member.mode === "Pull" && "pull mode"];
  return h("article.card",
    h("header",
      h("h3", h("a", { href: href("workloads", { member: member.name }), "data-key": member.name }, member.name)),
      member.paused && badge("warn", "Paused"),
      badge(tone, health)),
    h("p.quiet", facts.filter(Boolean).join(" · ")),
    member.bars ? h("div.bars", member.bars.map(bar)) : h("p.quiet.unknown", "Its capacity is unknown."),
    member.taints && h("p.taints", member.taints.map((taint) => h("code", taint))));
}

const labels = new Map([["cpu", "CPU"], ["memory", "Memory"], ["pods", "Pods"]]);

function bar({ name, used, total }) {
  const share = total > 0 ? used / total : 0;
  const [size, unit] = name === "memory" ? [2 ** 30, " GiB"] : [1, ""];
  const label = labels.get(name) ?? name.split("/").pop();
  return [
    h("span", { title: name }, label),
    h(`progress.${share >= 0.9 ? "bad" : share >= 0.75 ? "warn" : "info"}`, { value: share.toFixed(3), max: 1, "aria-label": `${label} requested` }),
    h("span.quiet", `${number(used / size)} / ${number(total / size)}${unit}`),
  ];
}

function cause({ subject, members = [], message, objects, examples, next: step }) {
  const name = ({ object, link }) => (link ? h("a", { href: objectHref(link), "data-key": `${object} ${message}` }, object) : object);
  const single = examples[0]?.object === subject;
  const more = objects - examples.length;
  return h("li",
    h("b", single ? name(examples[0]) : subject),
    members.length > 0 && subject !== `Cluster ${members[0]}` && h("span.quiet", ` in ${members.length > 3 ? plural(members.length, "member") : members.join(", ")}`),
    h("p", message),
    !single && objects > 0 && h("p", `Affects ${plural(objects, "object")}: `, examples.map((example, i) => [i > 0 && ", ", name(example)]),
      more > 0 && [" and ", h("a", { href: href("workloads", { show: "attention" }) }, `${number(more)} more`)]),
    next(step));
}

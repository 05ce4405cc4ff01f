// Objects by members. The server filters and pages, so at most 50 rows are ever drawn.
import { cursor, describe, follow } from "./cursor.js";
import { h } from "./dom.js";
import { badge, empty, number, search, stateBadge, states, words } from "./parts.js";
import { objectHref, refined } from "./route.js";

export const source = "grid";
export const title = () => "Workloads";
export { leave, rewind } from "./cursor.js";

// Beyond this many members, a cell has room for a sign only.
const roomy = 10;

export function draw(grid, params) {
  const chosen = params.get("member");
  const members = grid.members.toSorted((a, b) => (b.name === chosen) - (a.name === chosen));
  follow(grid.rows, members);
  const show = (value, label) =>
    h("a", { href: refined({ show: value }), "aria-current": (params.get("show") ?? "") === value && "true" }, label);
  const turn = (rel, page, label) =>
    h("a.button", page >= 1 && page <= grid.pages ? { rel, href: refined({ page }) } : { role: "link", "aria-disabled": "true" }, label);
  return [
    h("div.toolbar",
      h("h1", title()),
      search(params, "Find objects"),
      choice(params, "namespace", grid.namespaces),
      choice(params, "kind", grid.kinds),
      choice(params, "member", grid.members.map((member) => member.name)),
      h("nav.segments", { "aria-label": "Show" }, show("", "All"), show("attention", "Need attention"), show("rollouts", "Rollouts"), show("drifted", "Drifted"), show("unselected", "No policy"))),
    h("section.panel.matrix",
      grid.rows.length > 0
        ? h("div.scroll", table(grid.rows, members))
        : empty(grid.total > 0 ? "No object matches." : "Nothing is propagated yet. Apply an object, and a PropagationPolicy that selects it."),
      h("p", { id: "detail" }, describe())),
    h("footer.toolbar",
      h("span.legend", Object.keys(states).map(stateBadge)),
      h("span.quiet", { id: "range" }, grid.rows.length > 0 && `${number(grid.first)}–${number(grid.first + grid.rows.length - 1)} of ${number(grid.matching)}`),
      turn("prev", grid.page - 1, "Previous"),
      turn("next", grid.page + 1, "Next")),
  ];
}

function choice(params, name, values) {
  const chosen = params.get(name) ?? "";
  const options = [...new Set(["", ...(values ?? []), chosen])];
  return h("select", { name, "aria-label": `Filter by ${name}` },
    options.map((value) => h("option", { value, selected: value === chosen }, value || `All ${name}s`)));
}

function table(rows, members) {
  const dense = members.length > roomy;
  return h(dense ? "table.dense" : "table", { id: "grid", role: "grid", "aria-label": "Objects by members", "aria-readonly": "true" },
    h("thead", h("tr",
      h("th", { scope: "col" }, "Object"),
      members.map(({ name, down }) => h(down ? "th.down" : "th", { scope: "col", title: name }, h("span", name, down && (dense ? " ✕" : " · not ready")))))),
    h("tbody", rows.map((row, y) => line(row, y, members, dense))));
}

// flag shows the most important fact about an object that its cells may not show.
function flag({ rollout, drifted, noPolicy, errors }) {
  if (noPolicy) return badge(errors ? "bad" : "mute", "No policy");
  if (rollout === "Progressing") return badge("info", "Rolling out");
  if (rollout) return badge(["AwaitingApproval", "Paused"].includes(rollout) ? "warn" : "bad", words(rollout));
  return drifted ? badge("drift", "Drifted") : errors && badge("bad", "Problem");
}

// tally sums up a row in the colour of its worst cell, because most cells may be scrolled out of sight.
function tally(cells) {
  const worst = ["failed", "unhealthy", "unknown", "pending", "drifted"].find((state) => cells.some((cell) => cell.state === state)) ?? "healthy";
  const healthy = cells.filter((cell) => cell.state === "healthy").length;
  return h(`span.badge.tally.${states[worst].tone}`, { title: `Healthy in ${healthy} of ${cells.length} members` }, `${healthy}/${cells.length}`);
}

function line(row, y, members, dense) {
  const link = objectHref(row);
  const cells = new Map(row.cells.map((cell) => [cell.name, cell]));
  const stop = (x) => ({ tabindex: cursor.x === x && cursor.y === y ? 0 : -1, "data-key": `${link} ${x}` });
  return h("tr",
    h("th", { scope: "row", ...stop(0) },
      h("a", { href: link, tabindex: -1 },
        h("span.name", row.namespace && h("span.quiet", `${row.namespace}/`), row.name),
        flag(row),
        h("span.kind", row.kind),
        row.cells.length > 0 && tally(row.cells))),
    members.map(({ name }, i) => {
      const cell = cells.get(name);
      if (!cell) return h("td", stop(i + 1));
      const { sign, label, tone } = states[cell.state];
      const count = !dense && cell.replicas !== undefined && `${cell.ready ?? "–"}/${cell.replicas}`;
      return h(`td.copy.${tone}`, { ...stop(i + 1), "aria-label": [label, cell.summary].filter(Boolean).join(", ") }, count ? `${sign} ${count}` : sign);
    }));
}

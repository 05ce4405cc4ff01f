// A staged rollout's progress.
import { h } from "./dom.js";
import { badge, distance, next, panel, row, table, words } from "./parts.js";

const tones = new Map(Object.entries({
  Complete: "good", Passed: "good", Unchanged: "good", Progressing: "info", Updating: "info", Soaking: "info",
  AwaitingApproval: "warn", RollingBack: "warn", RolledBack: "warn", Failed: "bad",
}));
const progress = (state) => badge(tones.get(state) ?? "mute", words(state ?? "Pending"));

export function rollout({ phase, revision, policy, message, stages = [], members = [], history = [] }, step) {
  return panel("rollout", ["Rollout", progress(phase), h("span.quiet", [revision && `revision ${revision}`, policy].filter(Boolean).join(" · "))],
    message && h("p.text", message),
    step && next(step),
    h("ol.stages", stages.map((s) => stage(s, members.filter((member) => member.stage === s.name), revision))),
    history.length > 1 && table(["Revision", "Outcome", "Age", "Cause"], history.slice(-5).reverse().map((record) =>
      row(record.number, progress(record.outcome), distance(record.created), [record.cause, record.message].filter(Boolean).join(": ")))));
}

function stage({ name, state, manual, approvedBy }, members, revision) {
  const done = members.filter((member) => ["Passed", "Unchanged", "Skipped"].includes(member.state)).length;
  return h("li",
    h("div.line", h("b", name), progress(state), h("span.quiet", approvedBy ? `approved by ${approvedBy}` : manual && state === "Pending" && "will need approval")),
    h(`progress.${tones.get(state) ?? "mute"}`, { value: done, max: Math.max(1, members.length), "aria-label": `${done} of ${members.length} members done` }),
    h("ul", members.map((member) => memberLine(member, revision))));
}

function memberLine({ name, state, revision, message }, latest) {
  // After a rollback, the state is about the revision that the member has left.
  const back = revision !== latest && ["Failed", "RolledBack"].includes(state);
  return h("li",
    h("div.line", h("span.member", name), h("span.quiet", `revision ${back ? latest : revision}`), progress(state), back && h("span", `back at revision ${revision}`)),
    message && h("p.quiet", message));
}

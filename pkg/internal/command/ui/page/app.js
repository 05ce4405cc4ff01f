// Keeps the page that the address names up to date.
import { h, update } from "./dom.js";
import * as fleet from "./fleet.js";
import * as workloads from "./grid.js";
import "./keys.js";
import * as nodes from "./nodes.js";
import * as object from "./object.js";
import { refined, route } from "./route.js";

const pages = new Map(Object.entries({ fleet, workloads, nodes, object }));
const main = document.querySelector("main");
const $ = (id) => document.getElementById(id);

let shown; // What main holds: a page's name, or an object's address.
let drawn = {}; // The address and the answer that it was drawn from.
let timer, request;

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  if (document.hidden) return;
  const { signal } = (request = new AbortController());
  const { page: asked, params } = route();
  const name = pages.has(asked) ? asked : "fleet";
  const page = pages.get(name);
  let answer, text;
  try {
    const response = await fetch(`api/${page.source}?${params}`, { signal: AbortSignal.any([signal, AbortSignal.timeout(10000)]) });
    text = await response.text();
    answer = JSON.parse(text);
  } catch (error) {
    answer = { trouble: error.name === "TimeoutError" ? "the hub does not answer" : "navarch ui has stopped: run it again, and open its new address" };
  }
  if (signal.aborted) return;
  timer = setTimeout(refresh, page.period ?? 1000);
  frame(name, answer);

  const identity = page === object ? location.hash : name;
  const moved = identity !== shown;
  // While no newer data can be fetched, the last data stays on the page, marked as out of date.
  if (!answer.data && answer.trouble && !moved) return;
  // The grid has thousands of cells, and nothing that changes with time.
  if (page === workloads && drawn.hash === location.hash && drawn.text === text) return;
  if (moved) {
    pages.get(shown)?.leave?.(drawn.hash);
    main.replaceChildren();
  }
  const title = page.title(params);
  document.title = `${title} · Navarch`;
  const why = answer.error ?? answer.trouble;
  update(main, answer.data ? page.draw(answer.data, params, { refresh, warning: answer.warning }) : [h("h1", title), h("p.panel.empty", why)]);
  if (moved && shown) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  if (drawn.hash !== location.hash) page.rewind?.(moved);
  [shown, drawn] = [identity, { hash: location.hash, text }];
}

function frame(name, { hub, namespace, trouble, warning, paused }) {
  for (const link of document.querySelectorAll("#top nav a")) {
    link.ariaCurrent = link.hash === `#${name === "object" ? "workloads" : name}` ? "page" : null;
  }
  if (hub) update($("scope"), h("b", hub), " · ", namespace ? `namespace ${namespace}` : "all namespaces");
  update($("link"), h(trouble || warning ? "span.badge.bad" : "span.badge.good", trouble ? "Out of date" : warning ? "No manager" : "Live"));
  update($("banners"),
    trouble && h("p.bad", h("b", "This is out of date: "), trouble),
    warning && h("p.warn", h("b", "Warning: "), warning),
    paused && h("p.warn", h("b", "Delivery is "), paused));
  main.classList.toggle("stale", Boolean(trouble || warning));
}

// A filter replaces the current history entry, so that Back leaves the page and does not undo one typed letter.
main.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", refined({ [target.name]: target.value }));
  refresh();
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();

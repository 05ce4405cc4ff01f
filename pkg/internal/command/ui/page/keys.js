// The keyboard, and the buttons of the top bar.
import { route } from "./route.js";

const $ = (selector) => document.querySelector(selector);
const root = document.documentElement;

root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

// list is where Escape goes from an object: the last other page, with its filters.
let list = "#workloads";
addEventListener("hashchange", ({ oldURL }) => {
  const { hash } = new URL(oldURL);
  if (!hash.startsWith("#object")) list = hash;
});

const shortcuts = new Map(Object.entries({
  1: () => (location.hash = "fleet"),
  2: () => (location.hash = "workloads"),
  3: () => (location.hash = "nodes"),
  "/": () => $("main input")?.focus(),
  "[": () => $("a[rel=prev]")?.click(),
  "]": () => $("a[rel=next]")?.click(),
  "?": () => $("dialog").showModal(),
  t: switchTheme,
  Escape: () => route().page === "object" && (location.hash = list),
}));

addEventListener("keydown", (event) => {
  const { key, target } = event;
  // Some layouts make brackets with AltGr, which looks like Ctrl and Alt together.
  if (event.metaKey || event.ctrlKey !== event.altKey || $("dialog").open || target.matches("select")) return;
  if (target.matches("input")) {
    if (!["Escape", "Enter", "ArrowDown"].includes(key) || event.isComposing) return;
    ($("#grid [tabindex='0']") ?? $("main")).focus();
  } else if (shortcuts.has(key)) {
    shortcuts.get(key)();
  } else {
    return;
  }
  event.preventDefault();
});

$("#theme").addEventListener("click", switchTheme);
$("#help").addEventListener("click", shortcuts.get("?"));
$("#skip").addEventListener("click", () => $("main").focus());
$("dialog").addEventListener("click", () => $("dialog").close());

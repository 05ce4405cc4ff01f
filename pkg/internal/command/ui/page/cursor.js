// The grid's cursor. It is the grid's only tab stop, and the arrow keys move it. A line describes the cell under the cursor or the pointer.
import { h, update } from "./dom.js";
import { stateBadge } from "./parts.js";
import { objectHref } from "./route.js";

// Column 0 is the object's name.
export const cursor = { x: 0, y: 0 };

let rows = [], members = [], pointed;

// follow takes the grid that is about to be drawn, and keeps the cursor on its object.
export function follow(newRows, newMembers) {
  const link = rows[cursor.y] && objectHref(rows[cursor.y]);
  [rows, members] = [newRows, newMembers];
  cursor.y = Math.max(0, rows.findIndex((row) => objectHref(row) === link));
  cursor.x = Math.min(cursor.x, members.length);
}

export function describe() {
  const { x, y } = pointed ?? cursor;
  const row = rows[y];
  if (!row) return [];
  const name = h("b", `${row.kind} ${row.namespace ? `${row.namespace}/` : ""}${row.name}`);
  const member = members[x - 1]?.name;
  const cell = row.cells.find((cell) => cell.name === member);
  if (!member) return [name, h("span", [row.summary, ...(row.errors ?? [])].join("; "))];
  if (!cell) return [name, h("span", `is not placed in ${member}`)];
  const facts = [cell.summary, cell.paused && "paused", ...(cell.errors ?? []), cell.drift?.message];
  return [name, h("span", `in ${member}`), stateBadge(cell.state), h("span", facts.filter(Boolean).join("; "))];
}

const main = document.querySelector("main");
const cellOf = (event) => event.target.closest("#grid tbody tr > *");
const placeOf = (cell) => ({ x: cell.cellIndex, y: cell.parentNode.sectionRowIndex });
const tell = () => update(document.getElementById("detail"), describe());
const open = (cell) => (location.hash = cell.parentNode.querySelector("a").hash);

const scroller = () => main.querySelector(".matrix .scroll");
let left; // Where the user was when they last left the grid.

export function leave(hash) {
  left = { hash, page: scrollY, grid: { top: scroller()?.scrollTop, left: scroller()?.scrollLeft } };
}

// rewind starts a new set of results from the top. A user who comes back to the same results gets their old place.
export function rewind(entered) {
  if (entered && left?.hash === location.hash) {
    scroller()?.scrollTo(left.grid);
    scrollTo(0, left.page);
    return main.querySelector("#grid [tabindex='0']")?.focus({ preventScroll: true });
  }
  scroller()?.scrollTo({ top: 0 });
  if (document.activeElement.closest("#grid")) main.querySelector("#grid [tabindex='0']").focus();
}

main.addEventListener("focusin", (event) => {
  const cell = cellOf(event);
  if (!cell) return;
  main.querySelector("#grid [tabindex='0']")?.setAttribute("tabindex", -1);
  cell.tabIndex = 0;
  Object.assign(cursor, placeOf(cell));
  pointed = undefined;
  tell();
});

main.addEventListener("mousemove", (event) => {
  const cell = cellOf(event);
  if (!cell && !pointed) return;
  pointed = cell ? placeOf(cell) : undefined;
  if (document.getElementById("detail")) tell();
});

main.addEventListener("click", (event) => event.target.matches("#grid td.copy") && open(event.target));

main.addEventListener("keydown", (event) => {
  const cell = cellOf(event);
  if (!cell || event.altKey || event.metaKey) return;
  if (event.key === "Enter") return open(cell);
  const { x, y } = placeOf(cell);
  const to = {
    ArrowLeft: [x - 1, y], ArrowRight: [x + 1, y], ArrowUp: [x, y - 1], ArrowDown: [x, y + 1],
    Home: [0, y], End: [members.length, y], PageUp: [x, Math.max(0, y - 10)], PageDown: [x, Math.min(rows.length - 1, y + 10)],
  }[event.key];
  if (!to) return;
  event.preventDefault();
  const next = cell.closest("tbody").rows[to[1]]?.cells[to[0]];
  // The names stay in sight, and must not cover the cursor.
  const names = cell.parentNode.cells[0];
  scroller().style.scrollPaddingLeft = `${getComputedStyle(names).position === "sticky" ? names.offsetWidth + 10 : 6}px`;
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest", inline: "nearest" });
});

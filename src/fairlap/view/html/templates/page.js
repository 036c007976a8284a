// The page is whole without this script, which adds tips, sorting, filtering and zooming.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (name, properties) => Object.assign(document.createElement(name), properties);
// Shapes are written with ×, which nobody types.
const searchable = (text) => text.toLowerCase().replaceAll("×", "x");
const tip = document.getElementById("tip");
const pen = Object.assign(make("canvas").getContext("2d"), { font: `12px ${getComputedStyle(tip).fontFamily}` });

function tipContent(target) {
  if (target.matches(".term")) return [...document.getElementById(target.hash.slice(1)).cloneNode(true).childNodes];
  // The browser's own tip would come up late, over this one.
  const title = target.querySelector(":scope > title");
  target.dataset.tip ??= title?.textContent ?? target.title;
  title?.remove();
  target.removeAttribute("title");
  target.setAttribute("aria-label", target.dataset.tip);
  return target.dataset.tip.split("\n").map((line, index) => make(index ? "div" : "b", { textContent: line }));
}

function showTip(event) {
  const target = event.target.closest?.(".term, [title], [data-tip], svg :has(> title)");
  tip.hidden = !target;
  if (!target) return;
  tip.replaceChildren(...tipContent(target));
  if (target.matches(".term")) target.setAttribute("aria-describedby", target.hash.slice(1));
  const box = (target.querySelector(".edge") ?? target).getBoundingClientRect();
  const [x, y] = event.type === "focusin" ? [box.left, box.bottom + 6] : [event.clientX + 12, event.clientY + 16];
  const room = document.documentElement;
  tip.style.left = `${Math.max(8, Math.min(x, room.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${y + tip.offsetHeight > room.clientHeight ? Math.max(8, y - tip.offsetHeight - 36) : y}px`;
}

// Returns a function that keeps only the rows with some keys.
function enhanceTable(holder) {
  const body = holder.querySelector("tbody");
  const [search, status, more] = ["[type=search]", "output", ".more"].map((part) => holder.querySelector(part));
  const rows = [...body.rows];
  let scope = null;

  function show() {
    const words = searchable(search?.value ?? "").split(/\s+/).filter(Boolean);
    const textOf = (row) => (row.words ??= searchable([...row.cells].map((cell) => cell.textContent).join(" ")));
    const inScope = (row) => !scope || scope.keys.has(row.dataset.key);
    const kept = rows.filter((row) => inScope(row) && words.every((word) => textOf(row).includes(word)));
    body.replaceChildren();
    for (const [place, row] of kept.entries()) body.appendChild(row).classList.toggle("late", place >= holder.dataset.first);
    const counts = `${kept.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    if (status) status.value = scope ? `${counts}, within ${scope.name}` : words.length ? counts : "";
    if (more) more.hidden = kept.length <= holder.dataset.first;
    if (more) more.querySelector("span").textContent = kept.length.toLocaleString("en");
  }

  function sortBy(header) {
    const figures = header.matches(".n");
    const order = header.ariaSort ? (header.ariaSort === "ascending" ? -1 : 1) : figures ? -1 : 1;
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = order > 0 ? "ascending" : "descending";
    const read = (cell) => (figures ? cell.dataset.v : cell.textContent) ?? "";
    const values = new Map(rows.map((row) => [row, read(row.cells[header.cellIndex])]));
    const compare = figures ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const blanksLast = (a, b) => !a - !b || order * compare(a, b);
    rows.sort((a, b) => blanksLast(values.get(a), values.get(b)));
    show();
  }

  for (const header of all("[data-sortable] th", holder)) {
    if (header.querySelector("svg") || !header.textContent) continue;
    header.append(make("button", { ariaLabel: `Sort by ${header.textContent}` }));
    header.addEventListener("click", () => sortBy(header));
  }
  search?.addEventListener("input", show);
  // After Back, the browser puts the filter's text in again, and fires no input event for it.
  addEventListener("pageshow", () => setTimeout(() => search?.value && show()));
  return (within) => ((scope = within), show());
}

function enhanceIcicle(chart, narrowTable) {
  const [reset, place] = ["button", "output"].map((part) => chart.parentNode.querySelector(part));
  const path = [];
  const nodes = [...chart.children].map((element) => {
    const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(element.getAttribute(name)));
    while (path.length && path.at(-1).y >= y) path.pop();
    const [name, amount] = element.firstChild.textContent.split("\n");
    const label = element.lastChild.textContent.replace(` · ${amount}`, "");
    const node = { element, x, y, width, name, amount, label, parent: path.at(-1), children: [] };
    node.parent?.children.push(node);
    path.push(node);
    return (element.node = node);
  });
  const [root] = nodes;
  const below = (node) => [node, ...node.children.flatMap(below)];
  const above = (node) => (node.parent ? [node.parent, ...above(node.parent)] : []);
  const seen = (node) => !node.element.classList.contains("unseen");
  let zoomed = root;

  // A number that is cut short would read as another number, so it shows whole or not at all.
  function fit({ label, amount }, pixels) {
    const fits = (text) => pen.measureText(text).width <= pixels - 10;
    if (pixels < 34) return "";
    const whole = [`${label} · ${amount}`, `${label} · ${amount.split(", ")[1]}`, label].find(fits);
    if (whole) return whole;
    let length = Math.min(label.length, Math.floor(pixels / 4));
    while (length && !fits(`${label.slice(0, length)}…`)) length--;
    return `${label.slice(0, length)}…`;
  }

  function draw(target) {
    const [inside, outer, pixels] = [new Set(below(target)), new Set(above(target)), chart.clientWidth / 100];
    for (const node of nodes) {
      const { element } = node;
      const width = outer.has(node) ? 100 : inside.has(node) ? (100 * node.width) / target.width : 0;
      element.classList.toggle("unseen", !(width >= 0.05));
      if (!seen(node)) continue;
      element.classList.toggle("above", outer.has(node));
      element.classList.remove("narrow");
      element.lastChild.textContent = fit(node, width * pixels);
      element.setAttribute("x", outer.has(node) ? "0%" : `${(100 * (node.x - target.x)) / target.width}%`);
      element.setAttribute("width", `${width}%`);
    }
  }

  function zoom(target) {
    const { name } = (zoomed = target);
    draw(target);
    reset.disabled = target === root;
    place.value = target === root ? place.defaultValue : name;
    narrowTable(target === root ? null : { name, keys: new Set(below(target).map((node) => node.element.dataset.key)) });
    focus(target);
    tip.hidden = true; // It would cover the boxes that the zoom has just revealed.
  }

  // The chart is one stop for the Tab key, and the arrows move within it.
  function focus(node) {
    const last = chart.querySelector("[tabindex]");
    Object.assign(node.element, { tabIndex: 0, role: "button" }).focus({ preventScroll: true });
    if (last !== node.element) last.removeAttribute("tabindex");
  }

  Object.assign(root.element, { tabIndex: 0, role: "button" });
  new ResizeObserver(() => draw(zoomed)).observe(chart);
  reset.addEventListener("click", () => zoom(root));
  chart.addEventListener("click", ({ target }) => {
    const node = target.closest("svg").node;
    if (node) zoom(node === zoomed ? (node.parent ?? root) : node);
  });
  chart.addEventListener("keydown", (event) => {
    const node = event.target.node;
    const row = nodes.filter((other) => other.y === node.y && seen(other));
    const beside = (step) => row[row.indexOf(node) + step];
    const moves = { ArrowUp: node.parent, ArrowDown: node.children.find(seen), ArrowLeft: beside(-1), ArrowRight: beside(1) };
    if (event.key in moves) focus(moves[event.key] ?? node);
    else if (event.key === "Enter" || event.key === " ") zoom(node);
    else if (event.key === "Escape") zoom(root);
    else return;
    event.preventDefault();
  });
}

const tables = new Map(all(".table").map((holder) => [holder, enhanceTable(holder)]));
for (const chart of all(".icicle")) enhanceIcicle(chart, tables.get(chart.closest(".linked").querySelector(".table")));

for (const type of ["pointermove", "pointerdown", "focusin"]) addEventListener(type, showTip);
for (const type of ["focusout", "wheel", "touchmove"]) addEventListener(type, () => (tip.hidden = true), { passive: true });
addEventListener("keydown", (event) => event.key === "Escape" && (tip.hidden = true));
// In a notebook's frame, following a link to "#..." would load the notebook itself.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  if (link.matches(".term")) return;
  const section = document.getElementById(link.hash.slice(1));
  if (section.matches("details")) section.open = true;
  Object.assign(section, { tabIndex: -1 }).focus({ preventScroll: true });
  section.scrollIntoView();
});

// Nodes come in preorder, as [parent's place, number, condition, prediction, confidence, rows,
// bar], where a bar lists [start, stop, place in the palette] in thousandths. Rows are siblings
// in the document, because browsers limit nesting, and users' text only ever goes in as text.
const FIRST_ROWS = 40;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const list = byId("rows");
const nodeOf = new WeakMap();

const nodes = [];
for (const [above, number, condition, prediction, confidence, rows, bar] of data.nodes) {
  const parent = nodes[above];
  const node = { parent, number, condition, prediction, confidence, rows, bar };
  Object.assign(node, { depth: parent ? parent.depth + 1 : 0, children: [], leaves: 0, open: false });
  parent?.children.push(node);
  nodes.push(node);
}
for (const node of nodes.toReversed()) {
  node.leaves ||= 1;
  if (node.parent) node.parent.leaves += node.leaves;
}

function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

function makeRow(node) {
  const bar = element("span", "bar");
  const layers = node.bar.map(([start, stop, colour]) =>
    `linear-gradient(90deg, #0000 ${start / 10}%, ${data.palette[colour]} 0 ${stop / 10}%, #0000 0)`);
  bar.style.backgroundImage = layers.reverse().join();
  const confidence = node.confidence && ` (${node.confidence})`;
  const outcome = node.children.length
    ? [element("span", "about", `  … ${node.leaves.toLocaleString("en")} leaves, overall ${node.prediction}${confidence}`)]
    : [" → ", element("b", "prediction", node.prediction), element("span", "about", confidence)];
  const words = element("span", "words", element("span", "condition", node.condition), ...outcome);
  const row = element("div", "row", element("span", "count", node.rows), bar, element("span", "guides"), words);
  Object.assign(row, { role: "treeitem", ariaLevel: node.depth + 1, tabIndex: node.parent ? -1 : 0 });
  row.dataset.node = node.number;
  row.style.setProperty("--depth", node.depth);
  nodeOf.set(row, node);
  return row;
}

/** Return the nodes that show while `top` does, from the top down. */
function showing(top) {
  const found = [];
  for (const waiting = [top]; waiting.length; ) {
    const node = waiting.pop();
    found.push(node);
    if (node.open) for (const child of node.children.toReversed()) waiting.push(child);
  }
  return found;
}

function rowsOf(shown) {
  const rows = document.createDocumentFragment();
  for (const node of shown) {
    rows.append((node.row ??= makeRow(node)));
    if (node.children.length) node.row.ariaExpanded = node.open;
  }
  return rows;
}

function toggle(node) {
  if (!node.children.length) return;
  for (const below of showing(node).slice(1)) below.row.remove();
  node.row.ariaExpanded = node.open = !node.open;
  node.row.after(rowsOf(showing(node).slice(1)));
}

function openWhere(isOpen) {
  for (const node of nodes) node.open = isOpen(node);
  list.replaceChildren();
  list.append(rowsOf(showing(nodes[0])));
}

function firstDepth() {
  const counts = [];
  for (const node of nodes) counts[node.depth] = (counts[node.depth] ?? 0) + 1;
  let depth = 1;
  for (let total = 1 + counts[1]; (total += counts[depth + 1]) <= FIRST_ROWS; ) depth++;
  return depth;
}

const KEYS = {
  ArrowDown: (node) => node.row.nextSibling?.focus(),
  ArrowUp: (node) => node.row.previousSibling?.focus(),
  ArrowRight: (node) => (node.open ? node.children[0]?.row.focus() : toggle(node)),
  ArrowLeft: (node) => (node.open && node.children.length ? toggle(node) : node.parent?.row.focus()),
  Enter: toggle,
  " ": toggle,
};

function onRow(type, handle) {
  list.addEventListener(type, (event) => {
    const node = nodeOf.get(event.target.closest(".row"));
    if (node) handle(node, event);
  });
}

onRow("click", (node) => getSelection().isCollapsed && toggle(node));
onRow("keydown", (node, event) => {
  if (!Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key](node);
});
onRow("focusin", (node) => {
  const path = [];
  for (let step = node; step.parent; step = step.parent) path.push(step.condition);
  byId("path").textContent = `Node ${node.number}: ${path.reverse().join(" and ") || node.condition}`;
});
byId("open").onclick = () => openWhere(() => true);
byId("close").onclick = () => openWhere((node) => !node.parent);
byId("deeper").onclick = () => {
  const shown = new Set(showing(nodes[0]));
  openWhere((node) => shown.has(node));
};

document.title = document.querySelector("h1").textContent = data.title;
byId("summary").textContent = data.summary;
byId("notes").textContent = data.notes.join(" ");
for (const [colour, label] of data.legend) {
  const swatch = element("i", "");
  swatch.style.background = colour;
  byId("legend").append(element("span", "", colour ? swatch : "", label));
}
list.classList.toggle("uncounted", !nodes[0].rows);
const depth = firstDepth();
openWhere((node) => node.depth < depth);

"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const graph = byId("graph");
const cards = [];
let chosen = null;
let query = "";
let zoom = 1;

// Strings among the children become text nodes, so nothing in a report is ever parsed as markup.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(document.querySelector("svg").namespaceURI, tag), attributes, children);
const at = ([x, y]) => `translate(${x},${y})`;
const arrow = ([from, to, d]) => svg("path", { class: "arrow", d, "data-ends": `${from} ${to}` });
const isFound = (call) => query && Object.values(call).some((text) => text.toLowerCase().includes(query));
const traffic = (kernel) => `reads ${kernel.reads} · writes ${kernel.writes}`;

function drawKernel(program, kernel, index) {
  const [width, height] = kernel.size;
  const chips = kernel.chips.map(([label, [w, h]], i) =>
    svg("g", { class: "chip", transform: at(kernel.layout.corners[i]) },
      svg("rect", { width: w, height: h, rx: 5 }),
      svg("text", { x: w / 2, y: h / 2 }, label)));
  const name = `${index + 1}. ${kernel.kind}`;
  const element = svg("g",
    {
      class: kernel.calls.length ? "kernel" : "kernel nameless",
      "data-kind": kernel.kind, transform: at(program.layout.corners[index]),
      tabindex: 0, role: "button", "aria-label": `${name}: ${kernel.title}`,
    },
    svg("rect", { class: "card", width, height, rx: 9 }),
    svg("text", { class: "kind", x: 12, y: 20 }, name + (kernel.inside === null ? "" : ` in ${kernel.inside + 1}`)),
    svg("text", { class: "bytes", x: 12, y: 36 }, traffic(kernel)),
    svg("g", { transform: at(kernel.origin) }, kernel.isDrawn && kernel.layout.arrows.map(arrow), chips));
  const card = { program, kernel, index, element };
  element.addEventListener("click", () => choose(card));
  element.addEventListener("keydown", (event) => event.key === "Enter" && choose(card));
  cards.push(card);
  return card;
}

function drawProgram(program) {
  const { width, height, arrows } = program.layout;
  program.cards = program.kernels.map((kernel, index) => drawKernel(program, kernel, index));
  program.drawing = svg("svg", { viewBox: `0 0 ${width} ${height}` },
    arrows.map(arrow), program.cards.map((card) => card.element));
  const stops = program.stops.map((stop) => html("p", { class: "stop" }, `Fusion stopped: ${stop}`));
  graph.append(html("h2", {}, program.heading), program.drawing, ...stops);
}

// Neighbouring calls from one line share a row.
function callTable(calls) {
  const lines = [];
  for (const call of calls) {
    if (lines.at(-1)?.[0].location === call.location) lines.at(-1).push(call);
    else lines.push([call]);
  }
  const rows = lines.map((line) =>
    html("tr", { class: line.some(isFound) ? "found" : "" },
      html("td", {}, line.map((call) => call.name).join(", ")),
      html("td", { title: line[0].location },
        line[0].source || line[0].place, line[0].source && html("small", {}, line[0].place))));
  return html("div", { class: "calls" }, html("table", {}, rows));
}

function links(title, others) {
  const buttons = others.map((card) => {
    const button = html("button", {}, `${card.index + 1}. ${card.kernel.title}`);
    button.addEventListener("click", () => choose(card, true));
    return button;
  });
  return buttons.length && [html("h4", {}, title), buttons];
}

function choose(card, scrolls = false) {
  const { program, kernel, index, element } = (chosen = card);
  for (const old of graph.querySelectorAll(".chosen")) old.classList.remove("chosen");
  for (const each of [element, ...program.drawing.querySelectorAll(`:scope > [data-ends~="${index}"]`)]) {
    each.classList.add("chosen");
  }
  byId("details").replaceChildren(html("div", { "data-kind": kernel.kind },
    html("h3", {}, `${index + 1}. ${kernel.kind} `, html("small", {}, [...new Set([kernel.name, kernel.library ?? kernel.name])].join(" · "))),
    html("p", {}, traffic(kernel)),
    kernel.stop && html("p", {}, `Fusion stopped: ${kernel.stop}`),
    html("h4", {}, `Ops (${kernel.calls.length})`),
    kernel.calls.length ? callTable(kernel.calls) : html("p", {}, "It carries the name of no opfuse op."),
    links("Reads from", kernel.sources.map((source) => program.cards[source])),
    links("Read by", program.cards.filter((other) => other.kernel.sources.includes(index))),
    html("h4", {}, "HLO"),
    html("pre", { id: "hlo" }, kernel.hlo),
    html("details", {}, html("summary", {}, "The whole Program"), html("pre", {}, program.text))));
  byId("details").querySelector("tr.found")?.scrollIntoView({ block: "nearest" });
  if (scrolls) element.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// Typing goes to the first match, and Enter to the next.
function search(advances) {
  query = byId("search").value.trim().toLowerCase();
  const found = cards.filter((card) => card.element.classList.toggle("found", card.kernel.calls.some(isFound)));
  const position = advances ? (found.indexOf(chosen) + 1) % found.length : 0;
  const none = report.folded.some(isFound) ? "Folded away" : "No match";
  byId("matches").value = !query ? "" : found.length ? `${position + 1} of ${found.length}; Enter for the next` : none;
  if (chosen) choose(found[position] ?? chosen, found.length > 0);
}

function setZoom(factor) {
  zoom = Math.min(Math.max(factor, 0.02), 3);
  for (const { drawing, layout } of report.programs) {
    filled(drawing, { width: layout.width * zoom, height: layout.height * zoom }, []);
  }
}

function fittingZoom() {
  const widest = report.programs.reduce((width, { layout }) => Math.max(width, layout.width), 1);
  return Math.min((graph.clientWidth - 40) / widest, 1);
}

function rezoom(factor) {
  setZoom(factor);
  chosen?.element.scrollIntoView({ block: "center", inline: "center" });
}

document.title = `${report.title} · opfuse explain`;
byId("title").textContent = report.title;
byId("figures").append(...report.figures.map(([value, label]) => html("li", {}, value, html("small", {}, label))));
report.programs.forEach(drawProgram);
if (report.note) graph.append(html("p", {}, report.note));
if (report.folded.length) {
  graph.append(html("h2", {}, `Folded away (${report.folded.length})`), callTable(report.folded));
}
byId("search").addEventListener("input", () => search(false));
byId("search").addEventListener("keydown", (event) => event.key === "Enter" && search(true));
byId("smaller").addEventListener("click", () => rezoom(zoom / 1.4));
byId("larger").addEventListener("click", () => rezoom(zoom * 1.4));
byId("fit").addEventListener("click", () => rezoom(fittingZoom()));
setZoom(Math.max(fittingZoom(), 0.7));
if (cards.length) choose(cards[0], true);

// The list of trials. Only one page is drawn, and every text goes in through textContent.
"use strict";

const PAGE_SIZE = 25;
const PREVIEW_LENGTH = 160;
const SIGNS = {
  right: ["good", "✓"],
  "partly right": ["open", "½"],
  measured: ["open", "–"],
  wrong: ["bad", "✕"],
  stalled: ["warn", "S"],
  unparsed: ["warn", "?"],
};

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("trial-data").textContent);
const at = Object.fromEntries(data.fields.map((name, index) => [name, index]));
const testOf = (trial) => data.tests[trial[at.test]][0];
const facets = {
  arm: (trial) => String(trial[at.arm] + 1),
  dimension: (trial) => data.tests[trial[at.test]][1],
  outcome: (trial) => data.words[trial[at.outcome]],
  pass: (trial) => String(trial[at.pass]),
};
const FILTERS = [...Object.keys(facets), "test", "text"];
const ADDRESS = "#trials"; // followed by the filters, as in #trials?arm=2&test=sum
const field = (name) => byId(`filter-${name}`);
let matches = data.trials;
let first = 0;

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

function partsOf(passage) {
  const pairs = data.passages[passage];
  return Array.from({ length: pairs.length / 2 }, (_, index) => [
    data.words[pairs[2 * index]],
    data.texts[pairs[2 * index + 1]],
  ]);
}

function body(trial) {
  const facts = [
    ["position", "position ", " in its pass"],
    ["order", "order: ", ""],
    ["score", "score ", " of 1"],
    ["tokens", "", " tokens"],
    ["seconds", "", " s"],
    ["speed", "", " tokens/s"],
  ]
    .filter(([name]) => trial[at[name]] !== null)
    .map(([name, before, after]) => {
      const value = trial[at[name]];
      return before + (name === "order" ? data.words[value] : value.toLocaleString("en")) + after;
    });
  const list = element("dl", "");
  for (const [heading, text] of ["prompt", "reply", "grade"].flatMap((n) => partsOf(trial[at[n]]))) {
    list.append(element("dt", "", heading), element("dd", "", text));
  }
  list.append(element("dt", "", "Trial"), element("dd", "plain", facts.join(" · ")));
  return list;
}

function row(trial) {
  const outcome = facets.outcome(trial);
  const [tone, glyph] = SIGNS[outcome] ?? ["warn", "!"];
  const reply = partsOf(trial[at.reply]).at(-1)?.[1] ?? "";
  const where = `${data.arms[trial[at.arm]]} · pass ${facets.pass(trial)}`;
  const summary = element("summary", "");
  summary.append(
    element("span", `sign ${tone}`, glyph),
    element("b", "", testOf(trial)),
    element("span", "outcome", outcome),
    element("span", "preview", reply.slice(0, PREVIEW_LENGTH)),
    element("small", "", where),
  );
  const details = element("details", "trial");
  details.append(summary);
  details.addEventListener("toggle", () => details.append(body(trial)), { once: true });
  return details;
}

function draw() {
  const page = matches.slice(first, first + PAGE_SIZE);
  const [from, to, all] = [first + 1, first + page.length, matches.length].map((number) =>
    number.toLocaleString("en"),
  );
  byId("trial-list").replaceChildren(...page.map(row));
  byId("shown").textContent = page.length ? `${from} to ${to} of ${all}` : "No trial matches these filters.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matches.length;
}

function containing(words) {
  const pattern = new RegExp(words.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "i");
  const inText = data.texts.map((text) => pattern.test(text));
  const inPassage = data.passages.map((pairs) => pairs.some((text, i) => i % 2 && inText[text]));
  return (trial) => ["prompt", "reply", "grade"].some((name) => inPassage[trial[at[name]]]);
}

function named(id) {
  // A whole id means that test alone: 1 is not also 10 and 11.
  const plain = (text) => text.trim().toLowerCase();
  const fits = [
    (name) => name === id,
    (name) => plain(name) === plain(id),
    (name) => plain(name).includes(plain(id)),
  ].find((way) => data.tests.some(([name]) => way(name)));
  return (trial) => fits?.(testOf(trial));
}

function condition([name, value]) {
  if (name === "test") return named(value);
  if (name === "text") return containing(value);
  const values = name === "pass" ? value.split(",") : [value];
  return (trial) => values.includes(facets[name](trial));
}

function chosen() {
  return FILTERS.map((name) => [name, field(name).value]).filter(([, value]) => value.trim());
}

function filter() {
  const conditions = chosen().map(condition);
  matches = data.trials.filter((trial) => conditions.every((holds) => holds(trial)));
  byId("clear").disabled = !conditions.length;
  first = 0;
  draw();
}

function setFilters(wanted) {
  for (const [name, read] of Object.entries(facets)) {
    const values = [...new Set(data.trials.map(read))];
    if (name === "pass") values.sort((a, b) => a - b);
    // A link may ask for what is not on offer, such as the several passes of a heat map's cell.
    if (wanted.get(name) && !values.includes(wanted.get(name))) values.push(wanted.get(name));
    field(name).parentElement.hidden = values.length < 2;
    const option = (value) => new Option((name === "arm" && data.arms[value - 1]) || value, value);
    field(name).replaceChildren(new Option("All", ""), ...values.map(option));
  }
  for (const name of FILTERS) field(name).value = wanted.get(name) ?? "";
  filter();
}

function saveFilters() {
  const query = String(new URLSearchParams(chosen()));
  history.replaceState("seen", "", query ? `${ADDRESS}?${query}` : ADDRESS);
}

function followAddress() {
  const [place, query] = location.hash.split("?");
  if (place !== ADDRESS) return; // a link to another part of the page leaves the filters alone
  setFilters(new URLSearchParams(query));
  if (matches.length === 1) document.querySelector(".trial").open = true;
  // On Back, the browser returns to where the reader was.
  if (history.state !== "seen") byId("trials").scrollIntoView();
  history.replaceState("seen", "");
}

for (const [id, step] of [["previous", -PAGE_SIZE], ["next", PAGE_SIZE]]) {
  byId(id).addEventListener("click", () => {
    first += step;
    draw();
  });
}
byId("clear").addEventListener("click", () => {
  setFilters(new URLSearchParams());
  saveFilters();
});
document.querySelector(".filters").addEventListener("input", () => {
  filter();
  saveFilters();
});
document.addEventListener("click", (event) => {
  // A link to the present address changes nothing, so no other event would tell of it.
  const link = event.target.closest(`a[href^="${ADDRESS}?"]`);
  if (link?.href === location.href) byId("trials").scrollIntoView();
});
addEventListener("hashchange", followAddress);
setFilters(new URLSearchParams());
followAddress();

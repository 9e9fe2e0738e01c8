"use strict";

// Names and ids are the users' own. They reach the page only as text nodes, through fill.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity));
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

// show leaves what has not changed alone, so that its text can be selected.
function show(id, ...children) {
  const next = fill(byId(id).cloneNode(), {}, children);
  if (!next.isEqualNode(byId(id))) byId(id).replaceChildren(...next.childNodes);
}

const styled = (style, text) => html("span", { class: style }, text);
const note = (text) => html("p", { class: "faint" }, text);
const table = (titles, rows) =>
  html("table", {},
    html("tr", {}, titles.map((title) => html("th", {}, title))),
    rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell)))));

const exact = (n) => Number(n).toLocaleString("en");
const short = (n) => Number(n).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

// parse keeps an integer that a double would round as its digits.
const parse = (text) =>
  JSON.parse(text.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token));

// call returns a reply's text, or throws the server's message.
async function call(path, body) {
  const url = new URL(path, location.origin + location.pathname); // fetch refuses a URL with a password
  const reply = await fetch(url, { method: body ? "POST" : "GET", body, cache: "no-store", signal: AbortSignal.timeout(15000) });
  const text = await reply.text();
  if (!reply.ok) throw new Error(text.startsWith('{"error"') ? parse(text).error.message : `status ${reply.status}`);
  return text;
}

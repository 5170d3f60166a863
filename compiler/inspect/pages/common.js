// What the pages of `inspect` and `bench` share. Text only ever goes in as text nodes.
"use strict";

const report = JSON.parse(document.getElementById("document").textContent);
const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") element.style.cssText = value;
    else if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

// "4.7 MB"
function amount(value, unit) {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(value || 1) / 3)));
  return `${(value / 1000 ** power).toFixed(power ? 1 : 0)} ${["", ..."kMGTP"][power]}${unit}`;
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const colourOf = (kernelNumber) => `--colour: var(--series-${(kernelNumber - 1) % 8});`;

// Buttons of which one is pressed. Returns a function that presses one by its place.
function switches(holder, labels, choose) {
  const press = (chosen) => {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === chosen));
    choose(chosen);
  };
  const buttons = labels.map((label, at) =>
    html("button", { type: "button", click: () => press(at) }, label));
  show(holder, buttons);
  press(0);
  return press;
}

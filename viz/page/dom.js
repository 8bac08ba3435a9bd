// Building elements. Strings only ever become text nodes, so a user's text cannot become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) {
    if (child) element.append(child);
  }
  return element;
}

/** An attribute whose value is a function is a listener. Children may be arrays, and false ones are skipped. */
export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(attributes, click, ...children) {
  return html("button", { type: "button", ...attributes, click }, ...children);
}

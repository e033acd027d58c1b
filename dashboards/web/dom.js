// Elements are only ever built here, from text nodes, so a name can never become markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's children, skipping those that are absent.
 * @template {Element} E
 * @param {E} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Sets styles one by one, since the content security policy forbids `style` attributes.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Record<string, string>} styles
 */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value);
  return element;
}

/**
 * @param {Child} label
 * @param {Attributes} attributes
 * @param {(button: HTMLButtonElement) => void} action
 */
export function button(label, attributes, action) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", () => action(element));
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {boolean} [long]
 */
export function field(label, control, long = false) {
  return html("label", { class: long ? "field long" : "field" }, label, control);
}

/**
 * @param {Attributes} attributes
 * @param {[value: string, label: string][]} choices
 * @param {string} [chosen]
 */
export function select(attributes, choices, chosen) {
  return html(
    "select",
    attributes,
    choices.map(([value, label]) => html("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Set<{element: Element, release: () => void}>} */
const watched = new Set();

/**
 * Calls `draw` once the element has a width, and whenever that changes.
 * @param {HTMLElement} element
 * @param {(width: number) => void} draw
 * @param {() => void} [dispose] called after the element has left the page
 */
export function onWidth(element, draw, dispose) {
  let drawn = 0;
  const observer = new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width > 0 && width !== drawn) draw((drawn = width));
  });
  observer.observe(element);
  watched.add({ element, release: () => (observer.disconnect(), dispose?.()) });
}

/** Frees the charts that have left the page, so that one left open for days does not grow. */
export function releaseDetached() {
  for (const entry of watched) {
    if (entry.element.isConnected) continue;
    entry.release();
    watched.delete(entry);
  }
}

/**
 * A form that the page handles itself.
 * @param {Attributes} attributes
 * @param {(values: FormData) => void} submit
 * @param {...(Child | Child[])} children
 */
export function form(attributes, submit, ...children) {
  const element = html("form", attributes, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(new FormData(element));
  });
  return element;
}

/**
 * A text field that keeps its focus, and what was typed, through a refresh.
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function input(name, attributes) {
  return html("input", {
    name,
    "data-focus": `input ${name}`,
    autocomplete: "off",
    spellcheck: "false",
    ...attributes,
  });
}

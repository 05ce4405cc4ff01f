// Builds elements, and brings the page up to date with them. Strings only ever become text nodes or attribute values.

// h makes an element from "tag.class.class". Attributes and children that are false, null or undefined are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => present(child) && child !== ""));
  return element;
}

const present = (value) => value !== false && value !== null && value !== undefined;

// update changes only what differs, so that focus, scrolling and selected text outlast it.
export function update(parent, ...children) {
  const focused = document.activeElement;
  const key = parent.contains(focused) && focused.dataset.key;
  patchChildren(parent, h("div", children));
  // The rows have moved, so the focus moves with the row that had it.
  if (key && document.activeElement.dataset.key !== key) {
    parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }
}

function patchChildren(parent, model) {
  const old = [...parent.childNodes];
  const wanted = [...model.childNodes];
  old.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, i) => (old[i] ? patch(old[i], node) : parent.append(node)));
}

function patch(node, model) {
  if (node.nodeName !== model.nodeName) return node.replaceWith(model);
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  if (node.isEqualNode(model)) return;
  const { value } = model;
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, model);
  // Text that the user is typing is newer than the data, so it is kept.
  if (node.matches("select, input:not(:focus)") && node.value !== value) node.value = value;
}

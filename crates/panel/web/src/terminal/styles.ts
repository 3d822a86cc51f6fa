// xterm.js styles itself with `<style>` elements and `style` attributes, and the content policy forbids both. Here they
// are turned into calls of the CSS object model, which only the page's own script can make. Its `documentOverride`
// option misses some of them, so the document itself is changed. Nothing else in the page calls `createElement`.

const sheets = new Map<HTMLElement, CSSStyleSheet>();
const create = document.createElement.bind(document);

function setAttribute(this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else HTMLElement.prototype.setAttribute.call(this, name, value);
}

document.createElement = (tag: string) => {
  const element = create(tag === "style" ? "template" : tag);
  if (tag === "style") {
    const sheet = new CSSStyleSheet();
    sheets.set(element, sheet);
    document.adoptedStyleSheets.push(sheet);
    Object.defineProperty(element, "textContent", { set: (rules: string) => sheet.replaceSync(rules) });
  } else if (tag === "span") {
    element.setAttribute = setAttribute;
  }
  return element;
};

export function dropUnusedStyles() {
  for (const element of sheets.keys()) if (!element.isConnected) sheets.delete(element);
  document.adoptedStyleSheets = [...sheets.values()];
}

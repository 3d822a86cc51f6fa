/**
 * xterm.js styles itself with `<style>` elements and `style` attributes, and the content policy forbids both.
 * This is a document for it in which they go through the CSS object model, which only the page's own script can reach.
 */
export function styledDocument() {
  const sheets: CSSStyleSheet[] = [];
  function createElement(tag: string) {
    const element = document.createElement(tag === "style" ? "template" : tag);
    if (tag === "style") {
      const sheet = new CSSStyleSheet();
      sheets.push(sheet);
      document.adoptedStyleSheets.push(sheet);
      Object.defineProperty(element, "textContent", { set: (rules: string) => sheet.replaceSync(rules) });
    } else if (tag === "span") {
      element.setAttribute = setAttribute;
    }
    return element;
  }
  const get = (target: Document, key: string | symbol) => {
    const value = Reflect.get(target, key);
    return key === "createElement" ? createElement : typeof value === "function" ? value.bind(target) : value;
  };
  return {
    document: new Proxy(document, { get }),
    dispose() {
      document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
    },
  };
}

function setAttribute(this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else HTMLElement.prototype.setAttribute.call(this, name, value);
}

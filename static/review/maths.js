// Typesets the maths that webapp/markup.py has marked. KaTeX is fetched only once a page has some.

let katexLoaded;

function loadKatex() {
  return (katexLoaded ??= new Promise((resolve, reject) => {
    const src = new URL("../vendor/katex/katex.min.js", import.meta.url);
    document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror: reject }));
  }));
}

// KaTeX sizes \vec and tall brackets by a style attribute, which our policy refuses. A script may still set styles.
function setStylesAside(node) {
  if (node.attributes?.style) {
    node.attributes["data-style"] = node.attributes.style;
    delete node.attributes.style;
  }
  node.children?.forEach(setStylesAside);
}

export async function typeset(root) {
  const waiting = root.querySelectorAll(".maths:not([data-tex])");
  if (!waiting.length) return;
  for (const element of waiting) element.dataset.tex = element.textContent;
  try {
    await loadKatex();
  } catch {
    katexLoaded = undefined;
    return;
  }
  for (const element of waiting) {
    const displayMode = element.classList.contains("display");
    try {
      const tree = katex.__renderToDomTree(element.dataset.tex, { displayMode, strict: "ignore", maxSize: 20 });
      setStylesAside(tree);
      element.replaceChildren(tree.toNode());
      for (const part of element.querySelectorAll("[data-style]")) part.style.cssText = part.dataset.style;
    } catch {
      // Models write broken TeX, which is then shown as written.
      element.textContent = element.dataset.tex;
    }
  }
}

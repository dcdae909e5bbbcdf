// The view in the address, links to copy, narrow tables, and what Quarto leaves undone on file://.
// A classic script, like all of ours, so that it runs from there too.
(() => {
  const fromFile = location.protocol === "file:", all = (selector) => document.querySelectorAll(selector);
  document.documentElement.classList.add("scripted");
  for (const script of fromFile ? [] : all("script[type=held-back]")) {
    document.write(`<script type="module" src="${script.src}"></script>`); // so that they run before the page is ready
  }

  window.meta = (name) => document.querySelector(`meta[name="${name}"]`)?.content ?? "";
  window.fromTop = (path) => new URL(`${meta("soundcheck:top")}/${path}`, location);
  // Text only ever enters a page as text.
  window.element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };
  // A data file is a script that calls `callback` with its content. A damaged one loads, and never calls.
  window.loadData = (address, callback) =>
    new Promise((resolve, reject) => {
      window[callback] = resolve;
      document.head.append(element("script", { src: address, onerror: reject, onload: reject }));
    });
  // What the reader has chosen lives in the address, so that Back, a reload and a copied link all show it.
  window.address = {
    get: (key) => new URL(location).searchParams.get(key),
    all: (key) => new URL(location).searchParams.getAll(key),
    // Each key takes a value, a list of them, or null. Call it once per change: Safari allows only ten a second.
    set(values) {
      const url = new URL(location);
      for (const [key, value] of Object.entries(values)) {
        url.searchParams.delete(key);
        for (const one of [value ?? []].flat()) url.searchParams.append(key, one);
      }
      history.replaceState(history.state, "", url);
      for (const link of all(".permalink.copied")) link.classList.remove("copied");
    },
  };

  function addLink(place, id) {
    const link = element("a", { href: `#${id}`, className: "permalink", title: "Copy a link to this", ariaLabel: "Link to this" });
    link.onclick = () => void navigator.clipboard?.writeText(link.href).then(() => link.classList.add("copied"), () => {});
    link.onblur = () => link.classList.remove("copied");
    place.append(link);
  }

  // From file://, a browser would show a notebook as text in place of the page. Its twin, a script, can be saved.
  // It listens from the start: a link can be clicked long before a page's charts have loaded.
  async function save(event) {
    const href = event.target.closest(".sources a[href$='.ipynb']")?.href;
    if (!href) return;
    event.preventDefault();
    const content = new Blob([await loadData(`${href}.js`, "soundcheckNotebook")], { type: "application/x-ipynb+json" });
    element("a", { href: URL.createObjectURL(content), download: decodeURIComponent(href.split("/").pop()) }).click();
  }
  if (fromFile) document.addEventListener("click", save);

  // From file://, Quarto forgets the reader's theme at every page.
  function keepTheme() {
    const dark = () => `${document.body.classList.contains("quarto-dark")}`;
    const toggle = document.querySelector(".quarto-color-scheme-toggle");
    if (toggle && (localStorage.getItem("soundcheck-dark") ?? dark()) !== dark()) toggle.click();
    toggle?.addEventListener("click", () => localStorage.setItem("soundcheck-dark", dark()));
  }

  // A table that is too wide becomes a card for each row, so that no column is out of sight.
  function fit(table) {
    const headings = [...table.querySelectorAll("thead th")].map((cell) => cell.textContent);
    const rows = [...table.querySelectorAll("tbody tr")];
    if (!rows.every((row) => row.cells.length === headings.length)) return;
    for (const row of rows) {
      [...row.cells].forEach((cell, at) => {
        cell.dataset.heading = headings[at];
        cell.classList.add(cell.textContent.length > 24 ? "long" : "short");
      });
    }
    table.classList.remove("cards");
    table.classList.toggle("cards", table.scrollWidth > table.parentNode.clientWidth + 1);
  }

  addEventListener("DOMContentLoaded", () => {
    for (const heading of all("main section[id] > :is(h2, h3):not(.anchored, .quarto-appendix-heading)")) addLink(heading, heading.parentNode.id);
    for (const caption of all("figcaption")) {
      const figure = caption.parentNode.closest("[id]:not(main, section)");
      if (figure) addLink(caption.querySelector(".sources") ?? caption, figure.id);
    }
    // Choosing another study keeps the chapter.
    const same = meta("soundcheck:same").split("|").filter((path) => path.includes("/")).map(fromTop);
    for (const link of all(".navbar-nav a")) {
      link.href = same.find((page) => `${new URL(".", page)}` === `${new URL(".", link.href)}`) ?? link.href;
    }
    for (const link of all(".pagination-link")) link.ariaLabel = null; // Quarto puts the text's Markdown source there
    const fitAll = () => all("main table").forEach(fit);
    addEventListener("resize", fitAll);
    fitAll();
    if (fromFile) keepTheme();
  });
})();

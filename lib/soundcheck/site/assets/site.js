// The theme, the view in the address, links to copy and narrow tables.
// A classic script, like all of the site's, so that it runs from file:// too.
(() => {
  const page = document.documentElement;
  const systemDark = matchMedia("(prefers-color-scheme: dark)");

  function setTheme(theme) {
    page.dataset.theme = theme ?? (systemDark.matches ? "dark" : "light");
  }
  // Storage can be forbidden, and then a choice lasts for one page.
  function remembered(theme) {
    try {
      if (theme) localStorage.setItem("soundcheck-theme", theme);
      return localStorage.getItem("soundcheck-theme");
    } catch {
      return theme;
    }
  }
  page.classList.add("scripted");
  setTheme(remembered());
  systemDark.addEventListener("change", () => setTheme(remembered()));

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
    set(key, value) {
      const url = new URL(location);
      value === null ? url.searchParams.delete(key) : url.searchParams.set(key, value);
      history.replaceState(history.state, "", url);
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
  if (location.protocol === "file:") document.addEventListener("click", save);

  // A table that is too wide becomes a card for each row, so that no column is out of sight.
  function fit(table) {
    const headings = [...table.querySelectorAll("thead th")].map((cell) => cell.textContent);
    const rows = [...table.querySelectorAll("tbody tr")];
    if (!rows.every((row) => row.cells.length === headings.length)) return;
    for (const row of rows) [...row.cells].forEach((cell, at) => (cell.dataset.heading = headings[at]));
    table.classList.remove("cards");
    table.classList.toggle("cards", table.scrollWidth > table.parentNode.clientWidth + 1);
  }

  addEventListener("DOMContentLoaded", () => {
    const all = (selector) => document.querySelectorAll(selector);
    document.getElementById("theme").onclick = () => setTheme(remembered(page.dataset.theme === "dark" ? "light" : "dark"));
    for (const heading of all("main :is(h2, h3)[id]")) addLink(heading, heading.id);
    for (const caption of all("figcaption")) {
      const figure = caption.parentNode.closest("[id]:not(main)");
      if (figure) addLink(caption.querySelector(".sources") ?? caption, figure.id);
    }
    const fitAll = () => all(".scrolls table").forEach(fit);
    addEventListener("resize", fitAll);
    fitAll();
  });
  // The list of chapters is folded on a narrow screen before the first paint, and stays open without scripts.
  const wide = matchMedia("(min-width: 74rem)");
  const fold = () => document.querySelector(".chapters details")?.toggleAttribute("open", wide.matches);
  wide.addEventListener("change", fold);
  new MutationObserver((_, watch) => fold() !== undefined && watch.disconnect()).observe(page, { childList: true, subtree: true });
})();

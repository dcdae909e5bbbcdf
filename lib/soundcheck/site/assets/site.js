// The theme and the search. A classic script, like all of the site's, so that it runs from file:// too.
(() => {
  const page = document.documentElement;
  const assets = new URL(".", document.currentScript.src);
  const systemDark = matchMedia("(prefers-color-scheme: dark)");

  function setTheme(theme) {
    page.dataset.theme = theme ?? (systemDark.matches ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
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
  // A data file is a script that calls `callback` with its content.
  window.loadData = (address, callback) =>
    new Promise((resolve, reject) => {
      window[callback] = resolve;
      document.head.append(element("script", { src: address, onerror: reject }));
    });

  let index;
  async function search(query, list) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const entries = await (index ??= loadData(new URL("search-index.js", assets), "soundcheckIndex"));
    const has = (text) => words.every((word) => text.toLowerCase().includes(word));
    const here = (entry) => new URL(`../${entry.folder}`, assets).href === new URL(".", location).href;
    const weight = (entry) => 2 * here(entry) + has(entry.heading);
    const found = entries.filter((entry) => has(`${entry.heading} ${entry.text}`)).sort((a, b) => weight(b) - weight(a));
    const rows = found.slice(0, 12).map((entry) => {
      const at = Math.max(0, entry.text.toLowerCase().indexOf(words[0]) - 40);
      const link = element("a", { href: new URL(`../${entry.link}`, assets) }, entry.heading);
      return element("li", {}, link, element("small", {}, `${entry.where} · …${entry.text.slice(at, at + 120)}…`));
    });
    list.replaceChildren(...(rows.length ? rows : [element("li", {}, "Nothing found.")]));
    list.hidden = !words.length;
  }

  addEventListener("DOMContentLoaded", () => {
    const [box, list, theme] = ["search", "found", "theme"].map((id) => document.getElementById(id));
    theme.onclick = () => setTheme(remembered(page.dataset.theme === "dark" ? "light" : "dark"));
    box.oninput = () => search(box.value, list);
    box.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) list.querySelector("a")?.click();
    });
    addEventListener("focusin", (event) => (list.hidden ||= !box.parentNode.contains(event.target)));
    addEventListener("keydown", (event) => event.key === "Escape" && (list.hidden = true));
    addEventListener("click", (event) => (list.hidden ||= event.target !== box));
  });
  // The list of chapters is folded on a narrow screen before the first paint, and stays open without scripts.
  const wide = matchMedia("(min-width: 74rem)");
  const fold = () => document.querySelector(".chapters details")?.toggleAttribute("open", wide.matches);
  wide.addEventListener("change", fold);
  new MutationObserver((_, watch) => fold() !== undefined && watch.disconnect()).observe(page, { childList: true, subtree: true });
})();

// The search box. Its index loads at the first key.
(() => {
  const box = element("input", { id: "search", type: "search", placeholder: "Search", ariaLabel: "Search the report", autocomplete: "off" });
  const list = element("ul", { id: "found", ariaLive: "polite", hidden: true });
  const place = document.querySelector(".quarto-navbar-tools") ?? document.querySelector("main > *");
  place.before(element("div", { className: "finding", role: "search" }, box, list));
  const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  // A light stem, so that "recommender" finds "recommendation".
  const stem = (word) => fold(word).replace(/(?<=.{5})(ations?|ers?|ing|ed|s)$/, "");
  const split = MiniSearch.getDefault("tokenize");
  // The index also has "Mult-VAE" as one word, and the "KNN" of "ItemKNN".
  const joined = (text) => (text.match(/\w+(-\w+)+/g) ?? []).map((word) => word.replaceAll("-", ""));
  const tokenize = (text) => [...split(text), ...joined(text), ...(text.match(/(?<=\p{Ll})\p{Lu}{2,}/gu) ?? [])];
  const here = (entry) => entry.folder === meta("soundcheck:folder");

  async function load() {
    const entries = await loadData(fromTop("search-index.js"), "soundcheckIndex");
    const index = new MiniSearch({ fields: ["chapter", "heading", "defines", "text"], tokenize, processTerm: stem });
    index.addAll(entries.map((entry, id) => ({ ...entry, id })));
    const options = {
      combineWith: "AND",
      boost: { chapter: 4, heading: 3, defines: 8 },
      prefix: true,
      weights: { prefix: 0.2 },
    };
    return (query) => {
      const exact = index.search(query, options);
      const hits = exact.length ? exact : index.search(query, { ...options, fuzzy: 0.2 });
      // The same section of several studies follows the site's order.
      const headings = hits.map((hit) => entries[hit.id].heading), place = (hit) => headings.indexOf(entries[hit.id].heading);
      hits.sort((a, b) => place(a) - place(b) || a.id - b.id);
      // The study that is being read comes first, or an earlier one's headline could pass for its finding.
      return hits.map((hit) => [entries[hit.id], hit.terms]).sort(([a], [b]) => here(b) - here(a));
    };
  }

  function row([entry, terms]) {
    const words = entry.text.split(" ");
    const at = Math.max(0, words.findIndex((word) => tokenize(word).some((part) => terms.includes(stem(part)))) - 6);
    const snippet = `${at ? "…" : ""}${words.slice(at, at + 20).join(" ")}…`;
    const about = element("small", {}, `${entry.where} · ${snippet}`);
    return element("li", {}, element("a", { href: fromTop(entry.link) }, entry.heading, about));
  }

  let loading, shown;
  async function show() {
    const search = await (loading ??= load());
    const rows = search(box.value).slice(0, 12).map(row);
    list.replaceChildren(...(rows.length ? rows : [element("li", {}, "Nothing found.")]));
    list.hidden = !box.value.trim();
  }

  box.addEventListener("input", () => (shown = show()));
  box.addEventListener("focus", (event) => box.value && !list.contains(event.relatedTarget) && (shown = show()));
  box.parentNode.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], stops = [box, ...list.querySelectorAll("a")];
    if (event.isComposing) return;
    if (step && stops.includes(event.target) && box.value) {
      event.preventDefault();
      list.hidden = false;
      stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
    } else if (event.key === "Enter" && event.target === box) {
      await shown;
      list.querySelector("a")?.click();
    } else if (event.key === "Escape") {
      box.focus();
      list.hidden = true;
    }
  });
  addEventListener("focusin", (event) => (list.hidden ||= !box.parentNode.contains(event.target)));
  addEventListener("click", (event) => (list.hidden ||= event.target !== box));
})();

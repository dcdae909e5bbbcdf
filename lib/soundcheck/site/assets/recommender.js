// The four-step request, in the browser. It mirrors soundcheck/serve, and a test holds the two together.
(() => {
  const LONGEST = 50;

  function unpack(data) {
    const array = (Type, text) => {
      const raw = atob(text), bytes = new Uint8Array(raw.length);
      for (let at = 0; at < raw.length; at++) bytes[at] = raw.charCodeAt(at);
      return new Type(bytes.buffer);
    };
    const size = data.names.length;
    const rows = (all) => data.names.map((_, item) => all.subarray((item * all.length) / size, ((item + 1) * all.length) / size));
    const fold = (name) =>
      name.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/[^ -~]/g, (c) => data.plain[c] ?? c)
        .trim().replace(/\s+/g, " ");
    const loose = (name) => fold(name).replaceAll("&", "and").replace(/[^\p{L}\p{N}\p{M}]/gu, "") || fold(name);
    return {
      ...data,
      fold,
      loose,
      keys: data.names.map(loose),
      listeners: array(Float32Array, data.listeners),
      scales: array(Float32Array, data.scales),
      targets: rows(array(Uint16Array, data.targets)),
      steps: rows(array(Int8Array, data.steps)),
      embeddings: rows(array(Int8Array, data.embeddings)),
    };
  }

  function recommend(model, picks, k, diversity) {
    const history = [...picks].sort((a, b) => a - b); // 1. look up
    const added = history.map((pick) => {
      const row = new Float32Array(model.names.length);
      model.targets[pick].forEach((item, at) => (row[item] = model.scales[pick] * model.steps[pick][at]));
      return row;
    });
    const scores = history.length ? new Float32Array(model.names.length) : model.listeners;
    for (const row of added) row.forEach((weight, item) => (scores[item] += weight)); // 2. score
    const unheard = [...scores.keys()].filter((item) => !picks.has(item)); // 3. mask
    const pool = unheard.sort((a, b) => scores[b] - scores[a] || a - b).slice(0, diversity ? Math.max(100, 5 * k) : k); // 4. rank
    return (diversity ? mmr(model, pool, scores, k, diversity) : pool).map((item) => {
      const helped = [...history.keys()].filter((at) => added[at][item] > 0).sort((a, b) => added[b][item] - added[a][item]);
      const mattered = helped.filter((at) => added[at][item] >= model.least * added[helped[0]][item]);
      return { item, because: mattered.slice(0, model.reasons).map((at) => history[at]) };
    });
  }

  function mmr(model, pool, scores, k, diversity) {
    const dot = (a, b) => {
      let sum = 0;
      for (let at = 0; at < a.length; at++) sum += a[at] * b[at];
      return sum;
    };
    const lowest = scores[pool.at(-1)], span = scores[pool[0]] - lowest || 1;
    const left = pool.map((item) => {
      const vector = model.embeddings[item], relevance = (scores[item] - lowest) / span;
      return { item, vector, relevance, length: Math.sqrt(dot(vector, vector)) || 1, nearest: -Infinity };
    });
    const gain = (c) => Math.floor(((1 - diversity) * c.relevance - diversity * c.nearest) * 1e9 + 0.5);
    const picked = left.splice(0, 1);
    while (left.length && picked.length < k) {
      const last = picked.at(-1);
      for (const c of left) c.nearest = Math.max(c.nearest, dot(c.vector, last.vector) / (c.length * last.length));
      picked.push(...left.splice(left.reduce((best, c, at) => (gain(c) > gain(left[best]) ? at : best), 0), 1));
    }
    return picked.map((c) => c.item);
  }

  // Names that hold the query, the closest and most played first. Failing that, word by word, and then with a slip or two.
  function matching(model, query) {
    const { keys, names, listeners } = model, [key, typed] = [model.loose(query), model.fold(query)];
    const closeness = (item) => (keys[item] === key) * (1 + (model.fold(names[item]) === typed)) + keys[item].startsWith(key);
    const found = [...names.keys()].filter((item) => keys[item].includes(key));
    if (found.length) return found.sort((a, b) => closeness(b) - closeness(a) || listeners[b] - listeners[a]);
    const words = (name) => model.fold(name).match(/[\p{L}\p{N}\p{M}]+/gu)?.filter((word) => !model.fillers.includes(word)) ?? [];
    if (!model.index) {
      model.index = new MiniSearch({ fields: ["name"], tokenize: words, searchOptions: { combineWith: "AND", prefix: true } });
      model.index.addAll(names.map((name, id) => ({ id, name })));
    }
    const exact = model.index.search(query);
    return (exact.length ? exact : model.index.search(query, { fuzzy: 0.2, maxFuzzy: 2 })).map((hit) => hit.id);
  }

  // Items of one name are numbered, the most played first.
  function distinguished({ names, listeners }) {
    const labels = [...names], byName = new Map();
    names.forEach((name, item) => byName.set(name, [...(byName.get(name) ?? []), item]));
    for (const items of [...byName.values()].filter((items) => items.length > 1)) {
      items.sort((a, b) => listeners[b] - listeners[a]);
      items.forEach((item, at) => (labels[item] += ` (no. ${at + 1})`));
    }
    return labels;
  }

  function start(root, model) {
    root.innerHTML = `
      <div class="finder">
        <label><span></span><input type="text" role="combobox" aria-controls="suggestions" aria-autocomplete="list"
          aria-expanded="false" autocomplete="off" spellcheck="false"></label>
        <ul class="suggestions" id="suggestions" role="listbox" aria-label="Matches" hidden></ul>
      </div>
      <div class="picks"></div>
      <div class="dials">
        <button type="button">Clear</button>
        <label>Length <input type="number" min="1" max="${LONGEST}" autocomplete="off"></label>
        <label>Diversity <input type="range" min="0" max="1" step="0.05" autocomplete="off"> <span></span></label>
      </div>
      <p role="status"></p><ol></ol>`;
    const [box, length, slider] = root.querySelectorAll("input");
    const [prompt, setting] = root.querySelectorAll("label span");
    const [finder, matches, chips, clear, status, list] = [".finder", "ul", ".picks", "button", "p", "ol"].map((s) => root.querySelector(s));
    const { words } = model, names = distinguished(model);
    const because = words.user === "listener" ? "because you listen to" : "because you picked";
    let picks, example, lost, found = [], active = 0;
    prompt.textContent = `Add ${words.items} that you like`;
    if (!model.named) {
      const onclick = () => pick(Math.floor(Math.random() * names.length));
      const button = element("button", { type: "button", onclick }, "Add one at random");
      finder.replaceChildren(`This data has no names, only ids, so there is nothing to search for. `, button);
    }

    function restore() {
      example = address.get("pick") === null;
      const asked = address.all("pick").filter(Boolean).map((name) => names.indexOf(name));
      picks = new Set(example ? model.example : asked.filter((item) => item >= 0));
      lost = asked.filter((item) => item < 0).length;
      length.value = address.get("length") ?? 10;
      slider.value = +address.get("diversity") || 0;
      show();
    }

    function update() {
      // By name, since an item's place moves with the catalogue.
      const pick = example ? null : picks.size ? [...picks].map((item) => names[item]) : "";
      address.set({ pick, length: length.value === "10" ? null : length.value, diversity: +slider.value || null });
      lost = 0;
      show();
    }

    function show() {
      const k = Math.min(LONGEST, Math.max(1, Math.floor(length.value) || 1)), diversity = +slider.value;
      const answers = recommend(model, picks, k, diversity);
      const varied = diversity && recommend(model, picks, k, 0).some(({ item }, at) => item !== answers[at].item);
      const popular = varied ? `popular ${words.items}, reranked for diversity` : `the most popular ${words.items}`;
      status.textContent = [
        lost ? `This catalogue lacks ${lost} of the link's ${words.items}.` : "",
        +length.value > LONGEST ? `A list stops at ${LONGEST}.` : "",
        diversity && !varied ? "Diversity changes nothing in this list." : "",
        !picks.size ? `Nothing is picked, so these are ${popular}:` : example ? "For the example, EASE recommends:" : "Recommended by EASE:",
      ].join(" ");
      setting.textContent = diversity.toFixed(2);
      chips.replaceChildren(example ? "An example, until you pick your own:" : "", ...[...picks].map((item) => {
        // The second half of a double click on a suggestion lands here.
        const onclick = (event) => event.detail < 2 && change(() => picks.delete(item));
        return element("button", { type: "button", ariaLabel: `Remove ${names[item]}`, onclick }, `${names[item]} ×`);
      }));
      list.replaceChildren(...answers.map((answer) => {
        const reason = answer.because.length ? `${because} ${answer.because.map((item) => names[item]).join(", ")}` : "";
        return element("li", {}, element("b", {}, names[answer.item]), element("small", {}, reason));
      }));
    }

    function change(action) {
      action();
      example = false;
      update();
      finder.querySelector("input, button").focus();
    }

    function suggest(query) {
      const asked = Boolean(query.trim()), all = asked ? matching(model, query) : [];
      found = all.filter((item) => example || !picks.has(item)).slice(0, 8);
      matches.replaceChildren(...found.map((item, at) => {
        const onmousedown = (event) => (event.preventDefault(), pick(item)); // before the box loses focus
        return element("li", { id: `match-${at}`, role: "option", onmousedown }, names[item]);
      }));
      const none = all.length ? `${names[all[0]]} is already picked` : "No match";
      if (asked && !found.length) matches.append(element("li", { role: "option", ariaDisabled: true }, none));
      matches.hidden = !asked;
      box.ariaExpanded = asked;
      highlight(0);
    }

    function highlight(at) {
      active = (at + found.length) % found.length;
      [...matches.children].forEach((option, place) => (option.ariaSelected = place === active));
      box.setAttribute("aria-activedescendant", found.length ? `match-${active}` : "");
    }

    function pick(item) {
      suggest((box.value = ""));
      change(() => (picks = new Set([...(example ? [] : picks), item])));
    }

    const keys = {
      ArrowDown: () => highlight(active + 1),
      ArrowUp: () => highlight(active - 1),
      Enter: () => found.length && pick(found[active]),
      Escape: () => suggest(""),
    };
    box.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.isComposing || event.keyCode === 229) return; // Safari marks composition by 229
      event.preventDefault();
      keys[event.key]();
    });
    box.oninput = () => suggest(box.value);
    box.onblur = () => suggest("");
    clear.onclick = (event) => void (event.detail < 2 && change(() => picks.clear()));
    slider.oninput = show;
    length.oninput = slider.onchange = update;
    addEventListener("popstate", restore);
    restore();
  }

  // The weights load when the reader first reaches the recommender, by scrolling or by keyboard.
  const root = document.getElementById("recommender"), weights = root.querySelector("a").href;
  root.append(element("button", { type: "button" }, "Loading the recommender…"));
  const watch = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watch.disconnect();
    try {
      const model = unpack(await loadData(weights, "soundcheckWeights"));
      const focused = root.contains(document.activeElement);
      start(root, model);
      if (focused) root.querySelector("input, button").focus();
    } catch {
      root.replaceChildren("The recommender's weights could not be loaded: their file is missing or damaged.");
    }
  });
  watch.observe(root);
})();

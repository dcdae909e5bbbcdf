// The four-step request, in the browser. It mirrors soundcheck/serve, and a test holds the two together.
(() => {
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
    return {
      ...data,
      fold,
      keys: data.names.map(fold),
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
      return { item, because: helped.slice(0, model.reasons).map((at) => history[at]) };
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

  function start(root, model) {
    root.innerHTML = `
      <div class="finder">
        <label><span></span><input type="text" role="combobox" aria-controls="suggestions" aria-autocomplete="list"
          aria-expanded="false" autocomplete="off" spellcheck="false"></label>
        <ul class="suggestions" id="suggestions" role="listbox" aria-label="Matches" hidden></ul>
      </div>
      <div class="picks"></div>
      <div class="dials">
        <label>Length <input type="number" min="1" max="50" value="10"></label>
        <label>Diversity <input type="range" min="0" max="1" step="0.05" value="0"> <span></span></label>
      </div>
      <p role="status"></p><ol></ol>`;
    const [box, length, slider] = root.querySelectorAll("input");
    const [prompt, setting] = root.querySelectorAll("label span");
    const [matches, chips, status, list] = ["ul", ".picks", "p", "ol"].map((selector) => root.querySelector(selector));
    const picks = new Set(model.example), { words, names } = model;
    const because = words.user === "listener" ? "because you listen to" : "because you picked";
    let found = [], active = 0;
    prompt.textContent = `Add ${words.items} that you like`;

    function update() {
      const k = Math.min(50, Math.max(1, Math.floor(length.value) || 1));
      setting.textContent = (+slider.value).toFixed(2);
      status.textContent = picks.size ? "Recommended by EASE:" : `Nothing is picked, so these are the most popular ${words.items}:`;
      chips.replaceChildren(...[...picks].map((item) => {
        const onclick = () => (picks.delete(item), update(), box.focus());
        return element("button", { type: "button", ariaLabel: `Remove ${names[item]}`, onclick }, `${names[item]} ×`);
      }));
      list.replaceChildren(...recommend(model, picks, k, +slider.value).map((answer) => {
        const reason = answer.because.length ? `${because} ${answer.because.map((item) => names[item]).join(", ")}` : "";
        return element("li", {}, element("b", {}, names[answer.item]), element("small", {}, reason));
      }));
    }

    function suggest(query) {
      const key = model.fold(query), closeness = (item) => (model.keys[item] === key) + model.keys[item].startsWith(key);
      found = key ? [...names.keys()].filter((item) => !picks.has(item) && model.keys[item].includes(key)) : [];
      found = found.sort((a, b) => closeness(b) - closeness(a) || model.listeners[b] - model.listeners[a]).slice(0, 8);
      matches.replaceChildren(...found.map((item, at) => {
        const onmousedown = (event) => (event.preventDefault(), pick(item)); // before the box loses focus
        return element("li", { id: `match-${at}`, role: "option", onmousedown }, names[item]);
      }));
      if (key && !found.length) matches.append(element("li", { role: "option", ariaDisabled: true }, "No match"));
      matches.hidden = !key;
      box.ariaExpanded = !matches.hidden;
      highlight(0);
    }

    function highlight(at) {
      active = (at + found.length) % found.length;
      [...matches.children].forEach((option, place) => (option.ariaSelected = place === active));
      box.setAttribute("aria-activedescendant", found.length ? `match-${active}` : "");
    }

    function pick(item) {
      picks.add(item);
      suggest((box.value = ""));
      update();
    }

    const keys = {
      ArrowDown: () => highlight(active + 1),
      ArrowUp: () => highlight(active - 1),
      Enter: () => found.length && pick(found[active]),
      Escape: () => suggest(""),
    };
    box.onkeydown = (event) => keys[event.key] && (event.preventDefault(), keys[event.key]());
    box.oninput = () => suggest(box.value);
    box.onblur = () => suggest("");
    length.oninput = slider.oninput = update;
    update();
  }

  // The weights load when the reader first reaches the recommender, by scrolling or by keyboard.
  const root = document.getElementById("recommender");
  root.append(element("button", { type: "button" }, "Loading the recommender…"));
  const watch = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watch.disconnect();
    const data = await loadData(root.dataset.weights, "soundcheckWeights").catch(() => null);
    if (!data) return root.replaceChildren("The recommender's weights could not be loaded.");
    const focused = root.contains(document.activeElement);
    start(root, unpack(data));
    if (focused) root.querySelector("input").focus();
  });
  watch.observe(root);
})();

// A figure's values, for a pointer, a finger and the keyboard alike. The nearest mark answers, not the topmost.
(() => {
  const REACH = 24; // pixels
  const tip = element("div", { id: "vg-tooltip-element", role: "status", hidden: true });
  const ring = element("div", { id: "ring", hidden: true });
  document.body.append(tip, ring);

  // Every drawn item, with its box within the picture. A dot, or a corner of a line, is a box of no size.
  window.marksOf = (view) => {
    function* walk(mark, x, y) {
      for (const item of mark.items) {
        if (mark.marktype === "group") for (const inner of item.items) yield* walk(inner, x + (item.x || 0), y + (item.y || 0));
        else if (mark.role === "mark") {
          const dot = ["symbol", "line", "area"].includes(mark.marktype);
          const { x1, x2, y1, y2 } = dot ? { x1: item.x, x2: item.x, y1: item.y, y2: item.y } : item.bounds;
          yield { item, dot, left: x + x1, right: x + x2, top: y + y1, bottom: y + y2 };
        }
      }
    }
    const [x, y] = view.origin(), padding = view.padding();
    return [...walk(view.scenegraph().root, x + padding.left, y + padding.top)];
  };

  function show(chart, mark) {
    tip.hidden = ring.hidden = !mark;
    if (!mark) return;
    const values = typeof mark.item.tooltip === "object" ? Object.entries(mark.item.tooltip) : [["", mark.item.tooltip]];
    tip.replaceChildren(...values.map(([name, value]) => element("div", {}, element("span", {}, `${name} `), `${value}`)));
    const box = chart.querySelector("svg").getBoundingClientRect();
    const x = box.left + (mark.left + mark.right) / 2, y = box.top + (mark.top + mark.bottom) / 2;
    const place = (node, left, top) => Object.assign(node.style, { left: `${scrollX + left}px`, top: `${scrollY + top}px` });
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    place(ring, x, y);
    place(tip, Math.max(8, Math.min(x + 14, room)), y + 14 + tip.offsetHeight > innerHeight ? y - 14 - tip.offsetHeight : y + 14);
  }

  window.explore = (chart, view) => {
    const picture = chart.querySelector("svg");
    const marks = () => marksOf(view).filter((mark) => mark.item.tooltip && Number.isFinite(mark.left + mark.top));
    let current;

    function point(event) {
      const box = picture.getBoundingClientRect(), x = event.clientX - box.left, y = event.clientY - box.top;
      // A dot wins over the whisker or line that it sits on.
      const distance = (m) => Math.hypot(Math.max(m.left - x, 0, x - m.right), Math.max(m.top - y, 0, y - m.bottom)) + (m.dot ? 0 : 6);
      const near = marks().filter((mark) => distance(mark) < REACH);
      show(chart, near.sort((a, b) => distance(a) - distance(b))[0]);
    }
    picture.addEventListener("pointermove", point);
    picture.addEventListener("click", point);
    picture.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show());
    picture.addEventListener("blur", () => show());

    picture.setAttribute("tabindex", 0);
    picture.setAttribute("role", "group");
    picture.setAttribute("aria-label", "The chart. Arrow keys step through its values.");
    picture.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (event.key === "Escape") show();
      if (!step || event.altKey) return;
      event.preventDefault();
      const name = (mark) => JSON.stringify(mark.item.tooltip), across = /Right|Left/.test(event.key);
      const once = new Map(marks().sort((a, b) => a.dot - b.dot).map((mark) => [name(mark), mark])); // a dot stands for its whisker
      const stops = [...once.values()].sort((a, b) => (across ? a.left - b.left || a.top - b.top : a.top - b.top || a.left - b.left));
      const next = stops[Math.max(0, Math.min(stops.map(name).indexOf(current) + step, stops.length - 1))];
      current = next && name(next);
      show(chart, next);
    });
  };
  addEventListener("pointerdown", (event) => event.target.closest(".chart svg") || show());
})();

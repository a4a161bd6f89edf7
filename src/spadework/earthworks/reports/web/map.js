/* A site map on a canvas. Coordinates are [east, north], of any size; north is up.

   const map = new SiteMap(element, { label, onclick, onhover, onview });
     element          gets the map, and needs a height. `label` names it for screen readers
     onclick(hit, at) `hit` is the label or pickable shape under the pointer, or null; onhover is called alike
     onview(byUser)   after each zoom or pan

   map.set(name, layer)       adds or replaces a layer. Layers are drawn by `z` (0 unless given), then as added
     layer.shapes     [{ style, at, rings, lines, points }]. `rings` and `lines` are lists of flat [x, y, x, y...]
                      lists, `points` is one such list, and all are offsets from `at` ([0, 0] unless given).
                      `style` is a key of SiteMap.STYLES, or { fill, edge, width, dash, radius, key }, in pixels
     layer.images     [{ bounds: [west, south, east, north], image }], a canvas or a data URL
     layer.labels     [{ text, at, kind }], the most needed first; `kind` is a key of SiteMap.LABELS. Labels keep
                      their size and never overlap; those of higher layers get their places first. A label with
                      `clear` keeps itself and later ones that many map units from its place
     layer.pickable   whether its shapes can be hit. A shape or label may carry keys of your own, such as an id,
                      and a `title`, which is shown while the pointer is over it
     layer.key        [{ colour, text }], the bands of its images for the legend, each with the value at its left edge
   map.show(name, shown), map.redraw() after changing a layer in place, map.draw() to do it now
   map.fit(bounds), map.look({ x, y, pixel }), map.zoom(factor), map.view; `map.home` is the bounds for Fit
   map.toScreen(at), map.toMap([left, top]), map.pick([left, top]), map.labels (those now drawn, with `box`)
   map.place(callback, prompt)  the next click calls callback(at) instead; Escape gives null; place(null) ends it
   map.legend(element)          fills a list with the keys of the layers that are shown

   Arrow keys pan, + and - zoom, 0 fits, and Enter clicks the middle of the map. */
"use strict";

class SiteMap {
  static STYLES = {
    ground: { fill: "#f5f2e8" },
    stockpile: { key: "Spoil area", fill: "#d9bc8840", edge: "#9b7637", dash: [2, 3] },
    bay: { key: "Lorry bay", fill: "#7c93ad40", edge: "#52708f", dash: [2, 3] },
    "no-spoil": { key: "No spoil", fill: "#8b93a140", edge: "#8b93a1" },
    contour: { key: "Ground contour", edge: "#9a824f80", width: 0.7 },
    "index-contour": { edge: "#9a824fb0", width: 1.2 },
    floor: { key: "Floor", edge: "#1d2733", width: 1 },
    crest: { key: "Crest or toe", edge: "#1d2733", width: 1, dash: [6, 3] },
    buffer: { fill: "#a12fb51f" },
    utility: { key: "Utility", edge: "#a12fb5", width: 2, dash: [9, 4] },
    obstacle: { key: "Obstacle", fill: "#697383", edge: "#3e4756", width: 1.5 },
    boundary: { key: "Boundary", edge: "#b3261e", width: 1.5, dash: [14, 4, 2, 4] },
    drawing: { edge: "#697383", width: 1 },
    selected: { fill: "#1f62c430", edge: "#1f62c4", width: 3 },
  };

  // A label with a `plate` stands on one. A `pin` stands clear of its place, on a leader, so as not to hide it,
  // and one that may go `beside` moves up or down a line to find room.
  static LABELS = {
    name: { ink: "#1d2733", font: "600 12px", beside: true },
    level: { ink: "#75623c", font: "11px" },
    number: { ink: "#1d2733", font: "600 11px", plate: "#fff", edge: "#697383" },
    own: { ink: "#1d2733", font: "700 12px", plate: "#ffc928", edge: "#1d2733", pin: true },
    gate: { ink: "#fff", font: "700 12px", plate: "#1b7a43", edge: "#fff", pin: true },
    warning: { ink: "#1d2733", font: "700 12px", plate: "#ffd98a", edge: "#8a5a00", pin: true },
    error: { ink: "#fff", font: "700 12px", plate: "#b3261e", edge: "#fff", pin: true },
  };

  static #QUICK = 14; // milliseconds. While a slower map moves, its last picture is stretched instead
  static #NEAR = 6; // pixels within which a line or a point is hit

  view = { x: 0, y: 0, pixel: 0.1 }; // the middle, and map units to a pixel
  home = null;
  labels = [];
  #layers = new Map();
  #boxes = new WeakMap();
  #pictures = new WeakMap();
  #drawn = null;
  #cost = 0;
  #frame = 0;
  #settling = 0;
  #fitted = null;
  #placing = null;

  constructor(element, options = {}) {
    Object.assign(this, options, { element });
    element.classList.add("site-map");
    element.innerHTML = `<div class="map-face" tabindex="0" role="application"><canvas></canvas></div>
      <div class="map-buttons"><button type="button" aria-label="Zoom in">+</button>
        <button type="button" aria-label="Zoom out">&minus;</button>
        <button type="button" aria-label="Fit the site" title="Fit the site"><svg viewBox="0 0 16 16">
          <path d="M1 6V1h5M10 1h5v5M15 10v5h-5M6 15H1v-5"/></svg></button></div>
      <div class="map-north" aria-hidden="true"><svg viewBox="-5 -8 10 14"><path d="M0-8 5 6 0 3-5 6z"/></svg>N</div>
      <div class="map-scale"></div><div class="map-prompt" role="status"></div><div class="map-tip"></div>`;
    this.face = this.#part("face");
    this.canvas = this.face.firstChild;
    this.context = this.canvas.getContext("2d");
    this.face.setAttribute("aria-label", `${this.label ?? "Site map"}. Arrow keys pan; plus and minus zoom.`);
    const [closer, further, whole] = element.querySelectorAll("button");
    closer.onclick = () => this.zoom(1.6);
    further.onclick = () => this.zoom(1 / 1.6);
    whole.onclick = () => this.fit(this.home, true);
    SiteMap.gestures(this.face, {
      drag: (right, down) => this.#pan(right, down),
      zoom: (factor, point) => this.zoom(factor, point),
      click: (point) => this.#click(point),
      hover: (point) => this.#hover(point),
      keys: { 0: whole.onclick, Enter: () => this.#click(this.#middle), Escape: () => this.#placed(null) },
    });
    this.#measure();
    new ResizeObserver(() => this.draw()).observe(this.face);
  }

  /** Turns the mouse, fingers and keys on an element into drag(right, down, event), zoom(factor, point),
      click(point) and hover(point or null). */
  static gestures(element, { drag, zoom, click, hover, keys }) {
    const pointers = new Map();
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    const pointOf = (event) => {
      const { left, top } = element.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    let dragging = false;
    element.onpointerdown = (event) => {
      if (event.button) return;
      dragging = pointers.size > 0;
      pointers.set(event.pointerId, pointOf(event));
      element.setPointerCapture(event.pointerId);
    };
    element.onpointermove = (event) => {
      const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
      if (!before) return hover?.(now);
      if (!(dragging ||= apart(before, now) > 4)) return;
      const other = [...pointers.values()].find((each) => each !== before);
      pointers.set(event.pointerId, now);
      drag((now[0] - before[0]) / pointers.size, (now[1] - before[1]) / pointers.size, event);
      if (other) zoom((apart(now, other) || 1) / (apart(before, other) || 1), now.map((v, i) => (v + other[i]) / 2));
    };
    element.onpointerup = (event) => pointers.delete(event.pointerId) && !dragging && click?.(pointOf(event));
    element.onpointercancel = (event) => pointers.delete(event.pointerId);
    element.onpointerleave = () => hover?.(null);
    const wheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 33 : event.ctrlKey ? 5 : 1); // a touchpad's pinch has Ctrl
      zoom(2 ** Math.max(-1, Math.min(1, -pixels / 300)), pointOf(event));
    };
    element.addEventListener("wheel", wheel, { passive: false });
    element.onkeydown = (event) => {
      const far = event.shiftKey ? 5 : 50;
      const move = { ArrowLeft: [far, 0], ArrowRight: [-far, 0], ArrowUp: [0, far], ArrowDown: [0, -far] }[event.key];
      const factor = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 }[event.key];
      const act = move ? () => drag(...move, event) : factor ? () => zoom(factor) : keys?.[event.key];
      if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    };
  }

  /** Down to 1, 2 or 5 times a power of ten. */
  static round(value) {
    const power = 10 ** Math.floor(Math.log10(value));
    return ([5, 2].find((times) => times * power <= value) ?? 1) * power;
  }

  /** Gives a canvas the size in pixels that it has on the page, and returns its cleared context. */
  static cleared(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
    const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    const context = canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    return context;
  }

  // Layers

  set(name, layer) {
    this.#layers.set(name, { hidden: this.#layers.get(name)?.hidden, ...layer });
    this.redraw();
  }

  show(name, shown) {
    if (this.#layers.has(name)) this.set(name, { ...this.#layers.get(name), hidden: !shown });
  }

  get #shown() {
    return [...this.#layers.values()].filter((layer) => !layer.hidden).sort((a, b) => (a.z ?? 0) - (b.z ?? 0));
  }

  legend(list) {
    const styles = new Set(this.#shown.flatMap((layer) => (layer.shapes ?? []).map(SiteMap.#styleOf)));
    const item = (...parts) => (list.append(document.createElement("li")), list.lastChild.append(...parts));
    const swatch = (css, text = "") => {
      const made = Object.assign(document.createElement("i"), { textContent: text });
      Object.assign(made.style, css);
      return made;
    };
    list.classList.add("map-legend");
    list.replaceChildren();
    for (const { key } of this.#shown.filter((layer) => layer.key?.length)) {
      item(...key.map(({ colour, text }) => (colour ? swatch({ borderTopColor: colour }, text) : text)));
      list.lastChild.className = "map-bands";
    }
    for (const { key, fill, edge, dash } of new Map([...styles].map((style) => [style.key, style])).values()) {
      const line = `${fill ? 1 : 2}px ${dash ? "dashed" : "solid"} ${edge ?? fill}`;
      if (key) item(swatch(fill ? { background: fill, border: line } : { borderTop: line, height: "6px" }), key);
    }
  }

  // The view

  toScreen([x, y]) {
    return [this.width / 2 + (x - this.view.x) / this.view.pixel, this.height / 2 - (y - this.view.y) / this.view.pixel];
  }

  toMap([left, top]) {
    return [this.view.x + (left - this.width / 2) * this.view.pixel, this.view.y - (top - this.height / 2) * this.view.pixel];
  }

  get bounds() {
    return [...this.toMap([0, this.height]), ...this.toMap([this.width, 0])];
  }

  look(view, byUser = false) {
    this.view = { ...this.view, ...view };
    this.#fitted = null;
    this.onview?.(byUser);
    if (this.#cost < SiteMap.#QUICK || !this.#drawn) return this.redraw();
    const [left, top] = this.toScreen([this.#drawn.x, this.#drawn.y]);
    const moved = `translate(${left - this.width / 2}px, ${top - this.height / 2}px)`;
    this.canvas.style.transform = `${moved} scale(${this.#drawn.pixel / this.view.pixel})`;
    this.#scaleBar();
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => this.redraw(), 120);
  }

  /** The view stays fitted to these bounds when the map changes size, until it is moved. */
  fit(bounds, byUser = false) {
    if (!bounds) return;
    const [west, south, east, north] = bounds;
    const room = (side) => Math.max(side - 70, side * 0.85, 1);
    const pixel = Math.max((east - west) / room(this.width), (north - south) / room(this.height)) || 0.1;
    this.home ??= bounds;
    this.look({ x: (west + east) / 2, y: (south + north) / 2, pixel }, byUser);
    this.#fitted = bounds;
  }

  zoom(factor, point = this.#middle) {
    const [west, south, east, north] = this.home ?? this.bounds;
    const [size, { x, y, pixel }, still] = [Math.max(east - west, north - south) || 1, this.view, this.toMap(point)];
    const limited = Math.max(Math.min(size / 1e6, pixel), Math.min(pixel / factor, Math.max(size / 50, pixel)));
    const share = limited / pixel;
    this.look({ x: still[0] + (x - still[0]) * share, y: still[1] + (y - still[1]) * share, pixel: limited }, true);
  }

  #pan(right, down) {
    this.#hover(null);
    this.look({ x: this.view.x - right * this.view.pixel, y: this.view.y + down * this.view.pixel }, true);
  }

  #measure() {
    const { clientWidth: width, clientHeight: height } = this.face;
    if (this.width && (!width || (width === this.width && height === this.height))) return; // hidden, or as it was
    Object.assign(this, { width, height });
    this.fit(this.#fitted);
  }

  get #middle() {
    return [this.width / 2, this.height / 2];
  }

  #part(name) {
    return this.element.querySelector(`.map-${name}`);
  }

  // Picking

  place(callback, prompt = "Click the place") {
    this.#placing = callback;
    this.#part("prompt").textContent = callback ? prompt : "";
    this.face.classList.toggle("placing", Boolean(callback));
    if (callback) this.face.focus();
  }

  #placed(at) {
    const callback = this.#placing;
    this.place(null);
    callback?.(at);
  }

  #click(point) {
    if (this.#placing) return this.#placed(this.toMap(point));
    const hit = this.pick(point);
    this.onclick?.(hit, this.toMap(point));
  }

  #hover(point) {
    const [hit, tip] = [point && !this.#placing ? this.pick(point) : null, this.#part("tip")];
    this.face.classList.toggle("over", Boolean(hit && this.onclick));
    tip.textContent = hit?.title ?? "";
    if (hit?.title) {
      tip.style.left = `${Math.max(0, Math.min(point[0] + 12, this.width - tip.offsetWidth))}px`;
      tip.style.top = `${Math.max(0, Math.min(point[1] + 18, this.height - tip.offsetHeight))}px`;
    }
    this.onhover?.(hit, point && this.toMap(point));
  }

  /** A label on a plate; or else the nearest edge, line or point; or else the smallest area. */
  pick(point) {
    const over = ({ box }) => box[0] <= point[0] && point[0] <= box[2] && box[1] <= point[1] && point[1] <= box[3];
    const marked = this.labels.find((each) => SiteMap.LABELS[each.label.kind ?? "name"].plate && over(each));
    if (marked) return marked.label;
    const [[x, y], near] = [this.toMap(point), SiteMap.#NEAR * this.view.pixel];
    let [hit, best] = [null, Infinity];
    for (const shape of this.#shown.filter((layer) => layer.pickable).flatMap((layer) => layer.shapes ?? [])) {
      const box = this.#boxOf(shape);
      if (!SiteMap.#overlap(box, [x - near, y - near, x + near, y + near])) continue;
      const [away, inside] = SiteMap.#distance(shape, x - (shape.at?.[0] ?? 0), y - (shape.at?.[1] ?? 0));
      const rank = away <= near ? away : inside ? near + (box[2] - box[0]) * (box[3] - box[1]) : NaN;
      if (rank <= best) [hit, best] = [shape, rank];
    }
    return hit;
  }

  static #distance({ rings = [], lines = [], points = [] }, x, y) {
    let [least, inside] = [Infinity, false];
    for (let i = 0; i < points.length; i += 2) least = Math.min(least, Math.hypot(points[i] - x, points[i + 1] - y));
    [...rings, ...lines].forEach((run, index) => {
      const closed = index < rings.length;
      for (let i = closed ? 0 : 2; i < run.length; i += 2) {
        const [ax, ay] = [run.at(i - 2) - x, run.at(i - 1) - y];
        const [dx, dy] = [run[i] - x - ax, run[i + 1] - y - ay];
        const along = Math.max(0, Math.min(1, -(ax * dx + ay * dy) / (dx * dx + dy * dy) || 0));
        least = Math.min(least, Math.hypot(ax + along * dx, ay + along * dy));
        if (closed && run.at(i - 1) > y !== run[i + 1] > y && ax - (ay * dx) / dy > 0) inside = !inside;
      }
    });
    return [least, inside];
  }

  #boxOf(shape) {
    if (!this.#boxes.has(shape)) {
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      for (const run of [...(shape.rings ?? []), ...(shape.lines ?? []), shape.points ?? []])
        run.forEach((value, i) => {
          box[i % 2] = Math.min(box[i % 2], value);
          box[2 + (i % 2)] = Math.max(box[2 + (i % 2)], value);
        });
      this.#boxes.set(shape, box.map((value, i) => value + (shape.at?.[i % 2] ?? 0)));
    }
    return this.#boxes.get(shape);
  }

  static #overlap = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
  static #styleOf = ({ style = "drawing" }) => (typeof style === "string" ? SiteMap.STYLES[style] : style);

  // Drawing

  redraw() {
    this.#frame ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    this.#measure();
    cancelAnimationFrame(this.#frame);
    clearTimeout(this.#settling);
    this.#frame = 0;
    if (!this.width || !this.height) return;
    const [began, layers, seen] = [performance.now(), this.#shown, this.bounds];
    const context = SiteMap.cleared(this.canvas, this.width, this.height);
    context.lineJoin = "round";
    for (const layer of layers) {
      for (const each of layer.images ?? []) if (SiteMap.#overlap(each.bounds, seen)) this.#image(each);
      for (const shape of layer.shapes ?? []) if (SiteMap.#overlap(this.#boxOf(shape), seen)) this.#shape(shape);
    }
    this.#label(layers.reverse().flatMap((layer) => layer.labels ?? []));
    this.#scaleBar();
    this.canvas.style.transform = "";
    this.#drawn = this.view;
    // A browser paints after the script has ended, so the cost is known only then.
    setTimeout(() => (this.#cost = performance.now() - began));
  }

  #image(each) {
    if (typeof each.image === "string" && !this.#pictures.has(each))
      this.#pictures.set(each, Object.assign(new Image(), { onload: () => this.redraw(), src: each.image }));
    const [picture, [west, south, east, north]] = [this.#pictures.get(each) ?? each.image, each.bounds];
    if (!picture.width) return;
    // On whole pixels of the screen, neighbours meet without a seam.
    const snapped = (at) => this.toScreen(at).map((value) => Math.round(value * devicePixelRatio) / devicePixelRatio);
    const [[left, top], [right, bottom]] = [snapped([west, north]), snapped([east, south])];
    this.context.drawImage(picture, left, top, right - left, bottom - top);
  }

  /** Points go to the canvas as pixels, since it would round map coordinates to 32 bits. */
  #shape(shape) {
    const { context } = this;
    const { fill, edge, width = 1, dash = [], radius = 3 } = SiteMap.#styleOf(shape);
    const [[left, top], scale] = [this.toScreen(shape.at ?? [0, 0]), 1 / this.view.pixel];
    const trace = (run) => {
      let [lastX, lastY] = [left + run[0] * scale, top - run[1] * scale];
      context.moveTo(lastX, lastY);
      for (let i = 2; i < run.length; i += 2) {
        const [x, y] = [left + run[i] * scale, top - run[i + 1] * scale];
        if (Math.abs(x - lastX) + Math.abs(y - lastY) > 0.8 || i + 2 === run.length) context.lineTo((lastX = x), (lastY = y));
      }
    };
    context.beginPath();
    for (const ring of shape.rings ?? []) trace(ring), context.closePath();
    context.fillStyle = fill ?? edge;
    if (fill && shape.rings) context.fill("evenodd");
    shape.lines?.forEach(trace);
    if (edge || shape.lines) {
      context.strokeStyle = edge ?? fill;
      context.lineWidth = width;
      context.setLineDash(dash);
      context.stroke();
    }
    for (let i = 0; i < shape.points?.length; i += 2) {
      context.beginPath();
      context.arc(left + shape.points[i] * scale, top - shape.points[i + 1] * scale, radius, 0, 7);
      context.fill();
    }
  }

  #label(labels) {
    const { context, width, height } = this;
    const taken = [[0, 0, 50, 125], [width - 45, 0, width, 58], [0, height - 36, 150, height]]; // the map's own parts
    const around = (far) => [0, 1, -1, 2, -2, 3, -3, 4].map((i) => [1.3 * far * Math.sin(i * 0.785), -far * Math.cos(i * 0.785)]);
    Object.assign(context, { textAlign: "center", textBaseline: "middle" }).setLineDash([]);
    this.labels = [];
    for (const label of labels) {
      const [[x, y], kind] = [this.toScreen(label.at), SiteMap.LABELS[label.kind ?? "name"]];
      const free = (box) => !taken.some((other) => SiteMap.#overlap(box, other));
      if (x < 0 || y < 0 || x > width || y > height || (!kind.pin && !free([x, y, x, y]) && kind.plate)) continue;
      context.font = `${kind.font} system-ui, sans-serif`;
      const half = Math.max(context.measureText(label.text).width / 2 + (kind.plate ? 6 : 2), 10);
      const clear = Math.min(Math.max((label.clear ?? 0) / this.view.pixel, 9), 90);
      const beside = kind.beside ? [[0, 0], [0, -18], [0, 18]] : [[0, 0]];
      const box = (kind.pin ? [...around(clear + 15), ...around(clear + 40)] : beside)
        .map(([right, down]) => [x + right - half, y + down - 10, x + right + half, y + down + 10])
        .find((box) => box[0] >= 0 && box[1] >= 0 && box[2] <= width && box[3] <= height && free(box));
      if (!box) continue;
      taken.push(box.map((side, i) => side + (kind.pin ? 0 : i < 2 ? -6 : 6)));
      if (kind.pin) taken.push([x - clear, y - clear, x + clear, y + clear]);
      this.labels.push({ label, box, kind, x, y });
    }
    for (const { label, box, kind, x, y } of this.labels.toReversed()) {
      const middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
      Object.assign(context, { font: `${kind.font} system-ui, sans-serif`, lineWidth: 1.2, strokeStyle: "#1d2733" });
      if (kind.pin) {
        context.beginPath();
        context.arc(x, y, 1.5, 0, 7);
        context.lineTo(...middle);
        context.stroke();
      }
      if (kind.plate) {
        context.beginPath();
        context.roundRect(box[0], box[1], box[2] - box[0], 20, 10);
        Object.assign(context, { fillStyle: kind.plate, strokeStyle: kind.edge }).fill();
        context.stroke();
      } else Object.assign(context, { strokeStyle: "#ffffffd9", lineWidth: 3 }).strokeText(label.text, ...middle);
      Object.assign(context, { fillStyle: kind.ink }).fillText(label.text, middle[0], middle[1] + 0.5);
    }
  }

  #scaleBar() {
    const [bar, length] = [this.#part("scale"), SiteMap.round(130 * this.view.pixel)];
    bar.textContent = `${length.toLocaleString("en", { maximumSignificantDigits: 1 })} m`;
    bar.style.width = `${length / this.view.pixel}px`;
  }
}

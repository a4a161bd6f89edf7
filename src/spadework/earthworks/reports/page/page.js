"use strict";
// Step 0 is the site before any work; step n is the site after the table's nth row.
const byId = (id) => document.getElementById(id);
const [whole, work, ...closeUps] = JSON.parse(byId("views").textContent); // each is an SVG viewBox
const [map, slider, follow] = ["map", "slider", "follow"].map(byId);
const rows = [...byId("steps").tBodies[0].rows];
const last = rows.length;
const changing = [...map.querySelectorAll("[data-steps]")].map((path) => [path, ...path.dataset.steps.split(" ").map(Number)]);
const metres = (label, axis) => parseFloat(label.style.getPropertyValue(axis));
const numbers = [...map.querySelectorAll(".number")].map((label) => ({ label, x: metres(label, "--x"), y: metres(label, "--y") }));
const aspect = whole[2] / whole[3];
let shown = last;
let view = work;
let playing = null;

// The map

function look(box, pixels = map.clientWidth) {
  view = box;
  map.setAttribute("viewBox", box.join(" "));
  byId("labels").style.setProperty("--pixel", box[2] / pixels);
  const power = 10 ** Math.floor(Math.log10(box[2] / 4));
  const bar = [5, 2, 1].find((times) => times * power <= box[2] / 3.999) * power;
  byId("scale").textContent = `${Number(bar.toPrecision(1))} m`;
  byId("scale").style.width = `${(100 * bar) / box[2]}%`;
}

function lookAway(box) {
  follow.checked = false;
  look(box);
}

// Keeps still the point that lies these shares of the way across and down the map.
function zoom(factor, across = 0.5, down = 0.5) {
  const width = Math.max(2, Math.min(view[2] / factor, 2 * whole[2]));
  lookAway([view[0] + across * (view[2] - width), view[1] + down * (view[3] - width / aspect), width, width / aspect]);
}

function pan(right, down) {
  const pixel = view[2] / map.clientWidth;
  lookAway([view[0] - right * pixel, view[1] - down * pixel, view[2], view[3]]);
}

function zoomAt(factor, point) {
  const { left, top, width, height } = map.getBoundingClientRect();
  zoom(factor, (point.clientX - left) / width, (point.clientY - top) / height);
}

const pointers = new Map();
const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
map.onpointerdown = (event) => (pointers.set(event.pointerId, event), event.isTrusted && map.setPointerCapture(event.pointerId));
map.onpointerup = map.onpointercancel = (event) => pointers.delete(event.pointerId);
map.onpointermove = (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const other = [...pointers.values()].find((each) => each !== before);
  if (other) zoomAt(apart(event, other) / apart(before, other), other);
  else pan(event.clientX - before.clientX, event.clientY - before.clientY);
  pointers.set(event.pointerId, event);
};
map.addEventListener("wheel", (event) => (event.preventDefault(), zoomAt(1.25 ** -Math.sign(event.deltaY), event)), { passive: false });
map.onkeydown = (event) => {
  const move = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
  const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || !(move || factor)) return;
  event.preventDefault();
  move ? pan(...move) : zoom(factor);
};
byId("in").onclick = () => zoom(1.5);
byId("out").onclick = () => zoom(1 / 1.5);
byId("whole").onclick = () => lookAway(whole);
byId("work").onclick = () => lookAway(work);
follow.onchange = () => show(shown);
onresize = () => look(view);

// The steps

function draw(step) {
  for (const [path, from, to] of changing) path.classList.toggle("off", step < from || step > to);
  // The machine bears the number of its own set-up, and none of another within 3 m.
  const own = numbers.find(({ label }) => label.textContent === rows[step - 1]?.cells[2].textContent);
  for (const each of numbers) {
    each.label.classList.toggle("own", each === own);
    each.label.classList.toggle("off", each !== own && Math.hypot(each.x - own?.x, each.y - own?.y) < 3);
  }
}

function describe(step) {
  const [, action, ...values] = Array.from(rows[step - 1]?.cells ?? [], (cell) => cell.textContent.trim());
  const names = [...byId("steps").tHead.rows[0].cells].slice(2).map((cell) => cell.textContent);
  byId("caption").textContent = step ? `Step ${step} of ${last}: ${action}` : `Start: ${last} steps to go`;
  byId("facts").replaceChildren();
  values.forEach((value, i) => {
    if (!value) return;
    const fact = byId("facts").appendChild(document.createElement("div"));
    fact.appendChild(document.createElement("dt")).textContent = names[i];
    fact.appendChild(document.createElement("dd")).textContent = value;
  });
}

function show(step) {
  rows[shown - 1]?.removeAttribute("aria-current");
  slider.value = shown = Math.max(0, Math.min(last, step));
  draw(shown);
  describe(shown);
  if (follow.checked) look(0 < shown && shown < last ? closeUps[shown - 1] : work);
  const [row, pane] = [rows[shown - 1], document.querySelector(".scroll")];
  row?.setAttribute("aria-current", "step");
  const top = row?.offsetTop ?? 0;
  if (top < pane.scrollTop + 40 || top > pane.scrollTop + pane.clientHeight - 40) pane.scrollTop = top - pane.clientHeight / 2;
  if (location.hash || shown !== last) address();
}

// Browsers drop changes of address that come too fast, so after a burst of 30 they are spaced out.
let due = 0;
let waiting = null;
function address() {
  clearTimeout(waiting);
  if (due > Date.now()) return void (waiting = setTimeout(address, due - Date.now()));
  due = Math.max(due, Date.now() - 30 * 150) + 150;
  history.replaceState(null, "", `#step=${shown}`);
}

function pause() {
  clearInterval(playing);
  playing = null;
  byId("play").textContent = "Play";
}

function play() {
  if (shown === last) show(0);
  byId("play").textContent = "Pause";
  playing = setInterval(() => (show(shown + 1), shown === last && pause()), Math.max(150, Math.min(700, 90000 / last)));
}

const go = (step) => (pause(), show(step));
const goToAddress = () => go(Number(/^#step=(\d+)$/.exec(location.hash)?.[1] ?? last));
byId("play").onclick = () => (playing ? pause() : play());
byId("back").onclick = () => go(shown - 1);
byId("forward").onclick = () => go(shown + 1);
slider.oninput = () => go(Number(slider.value));
rows.forEach((row, i) => (row.onclick = () => go(i + 1)));
onhashchange = goToAddress;
onpageshow = (event) => event.persisted && goToAddress();
for (const button of document.querySelectorAll("[data-place]")) {
  button.hidden = false;
  button.onclick = () => {
    const [x, y] = button.dataset.place.split(" ").map(Number);
    if (button.dataset.step) go(Number(button.dataset.step));
    lookAway([x - 15, y - 15 / aspect, 30, 30 / aspect]);
    map.scrollIntoView({ block: "nearest" });
  };
}

// Paper always gets the finished site.
let onScreen = view;
onbeforeprint = () => (pause(), (onScreen = view), draw(last), look(work, 700));
onafterprint = () => (draw(shown), look(onScreen));

document.querySelector(".controls").hidden = false;
document.querySelector(".player").hidden = !last;
follow.checked = work[2] / map.clientWidth > 0.12; // metres to a pixel, past which a trench is a hair
look(work);
goToAddress();

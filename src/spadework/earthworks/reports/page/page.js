"use strict";
// Step 0 is the site before any work; step n is the site after the table's nth row.
const plan = JSON.parse(document.getElementById("plan").textContent);
const byId = (id) => document.getElementById(id);
const rows = document.querySelectorAll("tbody tr");
const slider = byId("slider");
const last = plan.steps.length;
const heights = new Map();
let shown = 0;
let playing = null;

function change(pairs, sign) {
  for (let i = 0; i < pairs.length; i += 2) {
    heights.set(pairs[i], (heights.get(pairs[i]) ?? 0) + sign * pairs[i + 1]);
  }
}

function square(index) {
  const size = plan.tile;
  return `M${(index % plan.cols) * size} ${Math.floor(index / plan.cols) * size}h${size}v${size}h${-size}z`;
}

function drawGround() {
  const levels = Array(plan.pileTop + 1).fill("");
  for (const [index, height] of heights) {
    if (height) levels[Math.max(0, Math.min(height, plan.pileTop))] += square(index);
  }
  [byId("dug"), ...document.querySelectorAll(".level")].forEach((path, n) => path.setAttribute("d", levels[n]));
}

const endOf = (step) => (step ? plan.steps[step - 1][0] : 0);
const poseAt = (action) => plan.route.slice(4 * action, 4 * action + 4);
const place = ([row, col]) => `${(col + 0.5) * plan.tile} ${(row + 0.5) * plan.tile}`;

// `time` counts actions, and may lie between two.
function drawMachine(time) {
  const from = poseAt(Math.floor(time));
  const to = poseAt(Math.ceil(time));
  const pose = from.map((value, i) => {
    const way = i < 2 ? to[i] - value : ((to[i] - value + 18) % 12) - 6;
    return value + way * (time % 1);
  });
  byId("machine").setAttribute("transform", `translate(${place(pose)}) rotate(${-30 * pose[2]})`);
  byId("cabin").setAttribute("transform", `rotate(${-30 * pose[3]})`);
  const passed = Array.from({ length: Math.floor(time) + 1 }, (_, action) => place(poseAt(action)));
  byId("driven").setAttribute("d", `M${passed.join(" ")} ${place(pose)}`);
}

function describe(step) {
  if (!step) return `Start: ${last} steps to go`;
  const [, action, station, , , , arm, volume] = Array.from(rows[step - 1].cells, (cell) => cell.textContent.trim());
  const detail = volume ? `, ${volume} m³, from station ${station}, arm at ${arm}` : station && `, to station ${station}`;
  return `Step ${step} of ${last}: ${action}${detail}`;
}

function show(step) {
  step = Math.max(0, Math.min(last, step));
  rows[shown - 1]?.removeAttribute("aria-current");
  while (shown < step) change(plan.steps[shown++][1], 1);
  while (shown > step) change(plan.steps[--shown][1], -1);
  const changed = step ? plan.steps[step - 1][1].filter((_, i) => i % 2 === 0) : [];
  drawGround();
  drawMachine(endOf(step));
  byId("changed").setAttribute("d", changed.map(square).join(""));
  byId("sector").classList.toggle("on", changed.length > 0);
  byId("caption").textContent = describe(step);
  slider.value = step;
  rows[step - 1]?.setAttribute("aria-current", "step");
}

function follow(step) {
  show(step);
  const pane = document.querySelector(".scroll");
  pane.scrollTop = (rows[shown - 1]?.offsetTop ?? 0) - pane.clientHeight / 2;
}

function pause() {
  clearInterval(playing);
  playing = null;
  byId("play").textContent = "Play";
  drawMachine(endOf(shown));
}

function play() {
  if (shown === last) follow(0);
  const pace = Math.max(7, endOf(last) / 90) / 1000; // actions a millisecond: 90 s at most in all
  const began = performance.now() - endOf(shown) / pace;
  byId("play").textContent = "Pause";
  playing = setInterval(() => {
    const time = (performance.now() - began) * pace;
    let step = shown;
    while (step < last && endOf(step + 1) <= time) step++;
    if (step !== shown) follow(step);
    if (step === last) pause();
    else drawMachine(time);
  }, 30);
}

function zoom() {
  const zoomed = document.querySelector(".viewer").classList.toggle("zoomed");
  byId("zoom").textContent = zoomed ? "Whole site" : "Work area";
}

byId("play").onclick = () => (playing ? pause() : play());
byId("back").onclick = () => (pause(), follow(shown - 1));
byId("forward").onclick = () => (pause(), follow(shown + 1));
byId("zoom").onclick = zoom;
slider.oninput = () => (pause(), follow(Number(slider.value)));
rows.forEach((row, i) => (row.onclick = () => (pause(), show(i + 1))));

// Paper always gets the finished site.
let beforePrinting = 0;
onbeforeprint = () => (pause(), (beforePrinting = shown), show(last));
onafterprint = () => show(beforePrinting);

document.querySelector(".player").hidden = false;
if (document.querySelector(".detail")) {
  byId("zoom").hidden = false;
  zoom();
}
change(plan.heights, 1);
const linked = /^#step=(\d+)$/.exec(location.hash);
if (linked) follow(Number(linked[1]));
else show(last);

// The second and third steps: what is dug, what surrounds it, and the role of each layer.
import { h } from "./dom.js";
import { button, choice, counted, field, fields, figure, group, hint, more, text } from "./fields.js";
import { chooser, surveySettings } from "./files.js";
import { map, pick } from "./picture.js";
import { change, go, kindOf, listOf, send, set, store, valueAt, work } from "./store.js";

const ROLES = {
  pit: ["Pit or footing", "The lines are the edges of its floor"],
  trench: ["Trench", "The lines are its centre lines"],
  pad: ["Pad", "Cut and filled to a level"],
  boundary: ["Boundary", "Everything stays inside", ["site", "boundary"]],
  obstacle: ["Obstacle", "Building, tree or fence", ["site", "obstacles"]],
  utility: ["Utility", "Hand dig near it", ["site", "utilities"]],
  "no-spoil": ["No spoil", "A road or drive to keep clear", ["site", "no_spoil"]],
  stockpile: ["Stockpile", "Where spoil is heaped", ["spoil", "area"]],
  bay: ["Lorry bay", "Dumpers carry spoil to it", ["trucks", "bay"]],
  ground: ["Ground levels", "Contours or spot heights"],
  none: ["Not used", "No part of the job"],
};
const KINDS = { pit: "Pit or footing", trench: "Trench", pad: "Pad", surface: "Design surface", pipes: "Pipe network" };
const isWork = (role) => ["pit", "trench", "pad"].includes(role);
const roleOf = (name) => new Map(store.job.drawing.roles).get(name);
const bare = (name) => `${name}`.split(/\||\$\d+\$/).at(-1);

export const lacksDepth = (item) => isWork(kindOf(item)) && item.depth == null && item.level == null;

export function closePicker() {
  const from = store.picked?.from;
  set({ picked: null });
  from?.focus();
}

/** What takes the panel's place once a shape or a layer has been clicked. */
export function rolePicker() {
  const { layer, at, near, only } = store.picked;
  const give = async (role) => {
    if (await send("role", { layer: layer.name, role, ...(only && { click: at, near }) })) return;
    closePicker();
    if (isWork(role)) go("work");
  };
  const cards = (roles) =>
    h(
      "div.cards",
      {},
      roles.map((role) =>
        button([h("b", {}, ROLES[role][0]), h("span", {}, ROLES[role][1])], () => give(role), {
          name: `role.${role}`,
          "aria-pressed": role === roleOf(layer.name),
        }),
      ),
    );
  const single = h("input", {
    type: "checkbox",
    name: "only",
    checked: only,
    onchange: () => set({ picked: { ...store.picked, only: !only } }),
  });
  return h(
    "div.picker",
    { key: layer.name },
    h("div.row", {}, h("h2", { tabindex: "-1" }, `What is ${layer.label}?`), button("Close", closePicker)),
    hint([`A layer of ${counted(layer.count, "shape")}`, layer.size].filter(Boolean).join(", ")),
    h("h3", {}, "Work to dig"),
    at && layer.count > 1 && h("label.check", {}, single, "Only the shape that I clicked, not the whole layer"),
    cards(Object.keys(ROLES).filter(isWork)),
    h("h3", {}, "Part of the site"),
    cards(Object.keys(ROLES).filter((role) => !isWork(role))),
  );
}

function layerList() {
  const row = (layer) => {
    const toggle = () => (store.hidden.delete(layer.name) || store.hidden.add(layer.name), store.show());
    const shown = h("input", {
      type: "checkbox",
      checked: !store.hidden.has(layer.name),
      onchange: toggle,
      "aria-label": `Show ${layer.label}`,
    });
    const words = [
      h("b", {}, layer.label),
      h("small", {}, layer.size ?? "not drawn here"),
      h("em", {}, ROLES[roleOf(layer.name)]?.[0]),
    ];
    return h(
      "li",
      {},
      shown,
      button(words, () => pick(layer), { name: `layer.${layer.label}`, title: layer.name }),
    );
  };
  return store.layers.length > 0 && group("Layers of the drawing", h("ul.layers", {}, store.layers.map(row)));
}

function floor(item, at) {
  const kind = kindOf(item);
  const given = item.level === "balance" ? "balance" : ["depth", "level"].find((key) => item[key] != null);
  const mode = given ?? store.modes.get(item.name) ?? (kind === "pad" ? "level" : "depth");
  const modes = [
    ["depth", "A depth"],
    ["level", "A level"],
    ...(kind === "pad" ? [["balance", "Balance cut and fill"]] : []),
  ];
  const choose = (chosen) => {
    store.modes.set(item.name, chosen === "balance" ? "level" : chosen);
    return change([at("depth"), null], [at("level"), chosen === "balance" ? chosen : null]);
  };
  const [start = null, end = null] = listOf(item[mode]);
  const pair = (first, last) => [[at(mode), first === null || last === null ? first : [first, last]]];
  const words = mode === "depth" ? "Depth below ground" : kind === "pad" ? "Formation level" : "Level of the floor";
  return [
    choice(kind === "pad" ? "Form to" : "Dig to", at("mode"), modes, { value: mode, pick: choose }),
    mode !== "balance" &&
      field(words, at(mode), { unit: "m", needed: true, value: start, changes: (value) => pair(value, end) }),
    kind === "trench" && field("Width", at("width"), { unit: "m", needed: /width/.test(store.job.problem.text) }),
    kind === "trench" &&
      start !== null &&
      field(`${mode === "depth" ? "Depth" : "Level"} at the far end`, [...at(mode), 1], {
        unit: "m",
        usual: "The same",
        value: end,
        changes: (value) => pair(start, value),
      }),
  ];
}

function sides(label, keys, unsaid, shored) {
  const value = valueAt(keys);
  const battered = value !== null && !["vertical", "shored"].includes(value);
  const options = [
    [null, unsaid],
    ["vertical", "Vertical"],
    ...(shored ? [["shored", "Shored"]] : []),
    [1.5, "Battered"],
  ];
  return [
    choice(label, keys, options, { value: battered ? 1.5 : value }),
    battered &&
      field("Across per metre up", [...keys, "slope"], { unit: "m", value, changes: (slope) => [[keys, slope]] }),
  ];
}

function itemCard(item, index) {
  const [kind, at] = [kindOf(item), (key) => ["work", index, key]];
  const [, low, high] = store.job.levels?.find(([name]) => name === `${item.name}`) ?? [];
  const measured = store.job.quantities?.features.find(({ name }) => name === `${item.name}`);
  const balance = item.level === "balance" && store.job.quantities?.balance_level;
  const source = isWork(kind)
    ? `${item.at ? "one shape on" : "layer"} ${listOf(item[kind]).map(bare).join(", ")}`
    : item[kind]?.file;
  const fall = (axis) => (value) => {
    const both = Object.assign([0, 0], item.fall, { [axis]: value ?? 0 });
    return [[at("fall"), both.some(Boolean) ? both : null]];
  };
  return h(
    "section.item",
    {},
    h(
      "div.row",
      {},
      text("Name", at("name")),
      button("Remove", () => change([["work", index], null]), {
        name: `remove.${index}`,
        "aria-label": `Remove ${item.name ?? ""}`,
      }),
    ),
    hint(
      `${KINDS[kind] ?? "Work"}, from ${source}.`,
      low != null && ` The ground here is at ${figure(low, 2)} to ${figure(high, 2)} m.`,
    ),
    fields(
      isWork(kind) && floor(item, at),
      sides(
        ["pad", "surface"].includes(kind) ? "Sides in cut" : "Sides",
        at("sides"),
        kind === "surface" ? "As the surface has" : "Soil's safe slope",
        true,
      ),
      ["pad", "surface"].includes(kind) &&
        sides(
          "Sides in fill",
          at("fill_sides"),
          kind === "pad" && item.sides == null ? "A usual bank" : "As in cut",
          false,
        ),
      kind === "pipes" && [
        field("Width", at("width"), { unit: "m" }),
        field("Bedding", at("bedding"), { unit: "m", usual: "0" }),
      ],
    ),
    kind === "surface"
      ? surveySettings(at("surface"))
      : more(
          "Working space and falls",
          fields(
            field("Working space all round", at("working_space"), { unit: "m", usual: "0" }),
            ["pit", "pad"].includes(kind) &&
              ["east", "north"].map((way, axis) =>
                field(`Fall to the ${way}`, [...at("fall"), axis], {
                  unit: "m per m",
                  usual: "0",
                  changes: fall(axis),
                }),
              ),
          ),
        ),
    measured &&
      h(
        "p.measured",
        {},
        `Cut ${figure(measured.cut_m3)} m³`,
        measured.fill_m3 > 0 && `, fill ${figure(measured.fill_m3)} m³`,
        typeof balance === "number" && `, at a level of ${figure(balance, 3)} m`,
      ),
  );
}

export function workStep() {
  return [
    work().map(itemCard),
    layerList(),
    group(
      "Work from a design file",
      h("div.row", {}, chooser("Add a surface", "surface"), chooser("Add LandXML pipes", "pipes")),
    ),
  ];
}

export function siteStep() {
  const gate = valueAt(["site", "gate"]);
  const place = () => {
    if (!valueAt(["site", "boundary"])) map.zoom(1 / 1.6); // to leave room round the work
    map.place((at) => at && send("gate", { at }), "Click where machines come in");
    scrollTo(0, 0); // on a phone, the map is above
  };
  const named = Object.values(ROLES)
    .filter(([, , keys]) => keys && valueAt(keys) !== null)
    .map(([words, , keys]) => {
      const names = listOf(valueAt(keys));
      const remove = (name) =>
        change(
          [keys, names.length > 1 ? names.filter((each) => each !== name) : null],
          ...(keys[0] === "spoil" && names.length === 1 && store.job.values.spoil.to === "stockpile"
            ? [[["spoil", "to"], null]]
            : []),
        );
      return h(
        "div.chips",
        {},
        h("b", {}, words),
        names.map((name) => button(`${bare(name)} ×`, () => remove(name), { "aria-label": `Remove ${bare(name)}` })),
      );
    });
  return [
    group(
      "Gate",
      h(
        "div.row",
        {},
        h("span.file", {}, gate ? `At ${listOf(gate).join(", ")}` : "The planner will choose one"),
        gate && button("Remove", () => change([["site", "gate"], null])),
        button(gate ? "Move" : "Place the gate", place, { name: "gate", disabled: !store.job.bounds }),
      ),
    ),
    named.length > 0 && group("Marked so far", named),
    layerList(),
  ];
}

// The fourth step: soil, plant, haulage and rates. A blank field shows the default that is used.
import { choice, field, fields, group, hint, more, numeric, text } from "./fields.js";
import { change, listOf, store, valueAt } from "./store.js";

const SOILS = { earth: "Common earth", sand: "Sand", gravel: "Gravel", clay: "Clay", rock: "Rock, broken beforehand" };
const SPOIL = { beside: "Beside the dig", truck: "Off site, by truck", stockpile: "To the stockpile" };

/** Fields for keys of one section, from [key, label, unit]. */
const numbers = (section, usual, ...keys) =>
  keys.map(([key, label, unit]) => field(label, [section, key], { unit, usual: usual?.[key] }));

/** One price, or one for each machine. */
function prices(given) {
  const pairs = given.split(/[,;]\s*(?=[^,;]*:)/).map((pair) => pair.split(":").map((part) => part.trim()));
  return pairs.every((pair) => pair.length === 2)
    ? Object.fromEntries(pairs.map(([name, price]) => [name, numeric(price)]))
    : numeric(given);
}

/** A job with other strata than one of rock at a depth has them in its text. */
function rock() {
  const strata = valueAt(["strata"]) ?? [{ name: "Rock" }];
  if (strata.length !== 1 || !/rock/i.test(strata[0]?.name) || strata[0].top || "level" in strata[0]) return null;
  const changes = (depth) => [[["strata"], depth === null ? null : [{ ...strata[0], depth }]]];
  return field("Rock from a depth of", ["strata", 0, "depth"], { unit: "m", usual: "No rock", changes });
}

function excavators() {
  const [keys, classes] = [["plant", "excavators"], store.choices.excavators];
  const given = listOf(valueAt(keys));
  const options = classes.map(({ name, weight, depth }) => [name, `${weight} t, digs ${depth.toFixed(1)} m`]);
  return [...given, null].map((value, index) => {
    const pick = (name) => {
      const all = Object.assign([...given], { [index]: name }).filter((each) => each !== null);
      return change([keys, all.length ? all : null]);
    };
    const none = index || given.length > 1 ? "None" : "Any that suits";
    return choice(index ? "Another excavator" : "Excavator", [...keys, index], [[null, none], ...options], {
      value,
      pick,
    });
  });
}

function fleet(section, ...also) {
  const usual = { ...store.choices[section], count: valueAt([section, "round_trip_minutes"]) ? 1 : "Enough" };
  return [
    fields(
      numbers(
        section,
        usual,
        ["count", "How many"],
        ["payload", "Payload", "t"],
        ["body", "Body", "m³ loose"],
        ...also,
      ),
    ),
    more("Size", fields(numbers(section, usual, ["length", "Length", "m"], ["width", "Width", "m"]))),
  ];
}

export function plantStep() {
  const soils = new Map(store.choices.soils);
  const type = valueAt(["soil", "type"]) ?? "earth";
  const to = valueAt(["spoil", "to"]) ?? store.job.spoil ?? "beside";
  const [area, currency] = [valueAt(["spoil", "area"]), valueAt(["rates", "currency"]) ?? ""];
  const dumpers = to === "stockpile" || valueAt(["trucks", "bay"]) || valueAt(["dumpers"]);
  return [
    group(
      "Soil",
      fields(
        choice(
          "Type",
          ["soil", "type"],
          [...soils.keys()].map((key) => [key, SOILS[key] ?? key]),
          { value: type },
        ),
        field("Strip topsoil", ["soil", "topsoil"], { unit: "m", usual: "0" }),
        rock(),
      ),
      more(
        "Figures from a site investigation",
        fields(
          numbers(
            "soil",
            soils.get(type),
            ["density", "Bank density", "t/m³"],
            ["swell", "Swell, 0.25 for 25%"],
            ["shrink", "Shrink, 0.1 for 10%"],
            ["repose", "Angle of repose", "°"],
          ),
        ),
      ),
    ),
    group(
      "Plant",
      fields(
        excavators(),
        field("Measured output", ["plant", "output"], { unit: "m³/h", usual: "Estimated" }),
        numbers("plant", store.choices.plant, ["day_hours", "Working day", "h"]),
      ),
    ),
    group(
      "Spoil",
      fields(
        choice(
          "It goes",
          ["spoil", "to"],
          Object.entries(SPOIL).filter(([key]) => key !== "stockpile" || area),
          { value: to },
        ),
      ),
      !area && hint("For a stockpile, click its outline on the drawing."),
    ),
    (to === "truck" || valueAt(["trucks"])) &&
      group("Trucks", fleet("trucks", ["round_trip_minutes", "Round trip", "min"])),
    dumpers && group("Site dumpers", fleet("dumpers")),
    group(
      "Rates, for a price",
      fields(
        text("Currency", ["rates", "currency"], { usual: "Such as GBP" }),
        field("Excavator, a day", ["rates", "excavator_day"], { unit: currency, read: prices }),
        numbers(
          "rates",
          null,
          ["delivery", "Delivery", currency],
          ["load", "Each load off site", currency],
          ["dumper_day", "Dumper, a day", currency],
        ),
      ),
      hint("To compare excavators, give each its price, as in 8t: 420, 14t: 520."),
      more(
        "Other rates",
        fields(
          numbers(
            "rates",
            null,
            ["excavator_hour", "Excavator, an hour", currency],
            ["truck_day", "Truck, a day", currency],
            ["import_m3", "Imported soil, a m³", currency],
            ["fuel", "Fuel, a litre", currency],
          ),
        ),
      ),
    ),
  ];
}

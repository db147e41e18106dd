// The side panel. Names are user input, so they are set only through `textContent`, never as HTML.

import { formatShortId, getTrackColour } from "./track-layer.js";
import { ERROR_COLOUR, LINE_COLOUR, ZONE_COLOUR, formatCrossings, getCameraColour } from "./draw.js";

const MAX_LISTED_PEOPLE = 50;
/** A node whose clock offset exceeds this gets a warning. */
const CLOCK_OFFSET_WARNING_S = 0.1;

export const getElement = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(element: Element, text: string) => void} */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(count: number) => string} */
const formatPeopleCount = (count) => `${count} ${count === 1 ? "person" : "people"}`;

/** @type {(person: Person) => string} */
const formatObservers = (person) => (person.cameras.length ? person.cameras.join(", ") : "predicted");

/** @param {Model} model */
export function updatePanel(model) {
  const { site, status, tick } = model;
  setText(getElement("site"), site.name);
  setText(getElement("total"), formatPeopleCount(tick.people.length));
  updateList(model, "problems", status.problems.map((title) => ({ colour: ERROR_COLOUR, title })));
  const getSortKey = (/** @type {ListEntry} */ entry) => Number(entry.severity !== "error");
  const nodes = status.nodes.map((node) => buildNodeEntry(model, node));
  updateList(model, "nodes", nodes.sort((a, b) => getSortKey(a) - getSortKey(b)));
  updateList(model, "counts", [
    ...tick.zones.map((zone) => ({ colour: ZONE_COLOUR, title: zone.name, value: `${zone.occupancy} inside` })),
    ...tick.lines.map((line) => ({ colour: LINE_COLOUR, title: line.name, value: formatCrossings(line) })),
  ]);
  updateList(model, "events", model.events.map(buildEventEntry));
  updateList(model, "people", tick.people.slice(0, MAX_LISTED_PEOPLE).map(buildPersonEntry));

  const person = tick.people.find(({ id }) => id === model.selection);
  getElement("card").hidden = !person;
  if (person) {
    setText(getElement("card"), `${person.id}\n${buildPersonEntry(person).value}\n${formatObservers(person)}`);
  }
}

/** @type {(model: Model, node: NodeStatus) => ListEntry} */
function buildNodeEntry(model, node) {
  const entry = { colour: getCameraColour(model, node.camera), title: node.camera, selection: node.camera };
  if (node.state !== "tracking") return { ...entry, value: node.state.replace("_", " "), severity: "error" };
  const disconnectedNeighbours = node.neighbours.filter((link) => !link.up).map((link) => link.camera);
  const offsetS = node.clock_offset_s || 0;
  const warnings = [
    node.disagrees_by_m !== null && `Disagrees with the others by ${node.disagrees_by_m.toFixed(1)} m`,
    disconnectedNeighbours.length > 0 && `No measurements from ${disconnectedNeighbours.join(", ")}`,
    Math.abs(offsetS) > CLOCK_OFFSET_WARNING_S &&
      `Clock is ${Math.abs(offsetS).toFixed(1)} s ${offsetS > 0 ? "fast" : "slow"}`,
  ];
  const value = `${formatPeopleCount(node.people)} · ${node.fps.toFixed(0)} fps`;
  return { ...entry, value, detail: warnings.filter(Boolean).join(". "), severity: "warning" };
}

/** @type {(event: SiteEvent) => ListEntry} */
function buildEventEntry({ time_s, kind, name, id, direction, dwell_s }) {
  const dwell = `${(dwell_s || 0).toFixed(0)} s`;
  const descriptions = {
    enter: `entered ${name}`,
    leave: `left ${name} after ${dwell}`,
    cross: `went ${direction} at ${name}`,
  };
  const value = new Date(time_s * 1000).toTimeString().slice(0, 8);
  return { colour: getTrackColour(id), title: `${formatShortId(id)} ${descriptions[kind]}`, value, selection: id };
}

/** @type {(person: Person) => ListEntry} */
function buildPersonEntry(person) {
  const { id, x, y, vx, vy } = person;
  const value = `${x.toFixed(1)}, ${y.toFixed(1)} m · ${Math.hypot(vx, vy).toFixed(1)} m/s`;
  const detail = formatObservers(person);
  return { colour: getTrackColour(id), title: formatShortId(id), value, detail, selection: id };
}

/**
 * Reuses the existing rows, so that an update between `pointerdown` and `pointerup` does not cancel a click.
 * @type {(model: Model, id: string, entries: ListEntry[]) => void}
 */
function updateList(model, id, entries) {
  const list = getElement(id);
  while (list.children.length > entries.length) list.children[entries.length].remove();
  entries.forEach(({ colour, title, value = "", detail = "", severity = "", selection }, index) => {
    const row = /** @type {HTMLElement} */ (list.children[index] || list.appendChild(createRow()));
    const [marker, ...textElements] = /** @type {HTMLElement[]} */ (Array.from(row.children));
    marker.style.background = colour;
    [title, value, detail].forEach((text, textIndex) => setText(textElements[textIndex], text));
    row.className = `${severity} ${selection === model.selection ? "selected" : ""}`;
    if (selection !== undefined) row.dataset.selection = JSON.stringify(selection);
  });
}

function createRow() {
  const row = document.createElement("li");
  row.append(...["i", "b", "span", "small"].map((tagName) => document.createElement(tagName)));
  return row;
}

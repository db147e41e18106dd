// The control point editor. The server computes all geometry, so the overlays use the tracker's own camera model.

import { MarkerView } from "./marker-view.js";
import { coalesceCalls, requestJson } from "./requests.js";

/**
 * @typedef {import("./marker-view.js").Point} Point
 * @typedef {{pixel: Point, row: HTMLTableRowElement}} ControlPoint The row's inputs hold the ground position.
 * @typedef {{camera: string, image_size: Point, points: {pixel: Point, ground: Point}[], plan: Point[] | null}} Setup
 * @typedef {{problem: string | null, errors_px: number[], errors_m: (number | null)[], grid: Point[][],
 *   height_m: number | null}} Preview
 * @typedef {{feet: Point, head: Point, px_per_m: number, ground: Point}} ReferencePerson
 */

const REFERENCE_PERSON_HEIGHT_M = 1.75;
const MIN_POINT_COUNT = 4;
const RECOMMENDED_POINT_COUNT = 6;

/** @type {ControlPoint[]} */
const controlPoints = [];
let selectedIndex = -1;
/** Incremented by each edit, to detect stale responses and unsaved changes. */
let revision = 0;
let savedRevision = 0;
/** @type {Point | null} */
let pointerPixel = null;
/**
 * One function per view, which updates its markers.
 * @type {(() => void)[]}
 */
const markerUpdaters = [];

/** @type {(id: string) => any} */
const getElement = (id) => document.getElementById(id);
/** @type {(point: ControlPoint) => HTMLInputElement[]} */
const getInputs = (point) => Array.from(point.row.querySelectorAll("input"));
/** @type {(input: HTMLInputElement) => number} */
const parseMetres = (input) => Number(input.value.trim().replace(",", ".").replace("−", "-") || NaN);

/**
 * Returns null unless both inputs hold a number.
 * @type {(point: ControlPoint) => Point | null}
 */
function getGroundPosition(point) {
  const [x, y] = getInputs(point).map(parseMetres);
  return Number.isFinite(x + y) ? [x, y] : null;
}

/** @type {(point: ControlPoint, position: number[]) => void} */
function setGroundPosition(point, position) {
  getInputs(point).forEach((input, axis) => (input.value = String(Number(position[axis].toFixed(4)))));
}

/** @type {(text: string, isError?: boolean) => void} */
function showStatus(text, isError = false) {
  Object.assign(getElement("status"), { textContent: text, className: isError ? "error" : "" });
}

/** @param {unknown} error */
const showError = (error) => showStatus(String(error), true);

function buildDraftRequest() {
  const points = controlPoints
    .filter(getGroundPosition)
    .map((point) => ({ pixel: point.pixel, ground: getGroundPosition(point) }));
  return { points, pointer: pointerPixel };
}

const updateReferencePerson = coalesceCalls(async () => {
  /** @type {ReferencePerson | null} */
  const person = await requestJson("reference-person", buildDraftRequest());
  getElement("reference-person").setAttribute("visibility", person ? "visible" : "hidden");
  const coordinates = person?.ground.map((coordinate) => coordinate.toFixed(2)).join(", ");
  getElement("pointer-position").textContent = person ? `Reference person at ${coordinates} m` : "";
  if (!person) return;
  // The outline is in metres. Its y axis maps to the vector from feet to head, and its x axis is perpendicular.
  const yAxis = [0, 1].map((axis) => (person.head[axis] - person.feet[axis]) / REFERENCE_PERSON_HEIGHT_M);
  const angle = Math.atan2(yAxis[0], -yAxis[1]);
  const xAxis = [Math.cos(angle), Math.sin(angle)].map((component) => component * person.px_per_m);
  getElement("reference-person").setAttribute("transform", `matrix(${xAxis} ${yAxis} ${person.feet})`);
}, showError);

const updatePreview = coalesceCalls(async () => {
  const requestRevision = revision;
  /** @type {Preview} */
  const preview = await requestJson("preview", buildDraftRequest());
  if (requestRevision !== revision) return;
  getElement("grid").setAttribute("d", preview.grid.map((polyline) => `M${polyline.join(" ")}`).join(""));
  showPointErrors(preview);
  showPreviewStatus(preview);
}, showError);

/** @param {Preview} preview */
function showPointErrors(preview) {
  const completePoints = controlPoints.filter(getGroundPosition);
  for (const point of controlPoints) {
    const index = completePoints.indexOf(point);
    const [errorPx, errorM] = [preview.errors_px, preview.errors_m].map((errors) => errors[index] ?? null);
    const parts = [errorPx === null ? "" : `${errorPx.toFixed(1)} px`, errorM === null ? "" : `${errorM.toFixed(2)} m`];
    /** @type {HTMLOutputElement} */ (point.row.querySelector("output")).value = parts.filter(Boolean).join(" · ");
  }
}

/**
 * Shows the next step or the result, and enables saving if the calibration is valid.
 * @param {Preview} preview
 */
function showPreviewStatus(preview) {
  const pointCount = controlPoints.length;
  const incompleteIndex = controlPoints.findIndex((point) => !getGroundPosition(point));
  const heightMessage = `The camera is ${preview.height_m?.toFixed(1)} m above the floor.`;
  // The server numbers only the points that have a position, so its message is shown only if all have one.
  if (incompleteIndex >= 0) {
    showStatus(`Enter the position of control point ${incompleteIndex + 1}.`);
  } else if (preview.problem) {
    showError(`${preview.problem[0].toUpperCase()}${preview.problem.slice(1)}.`);
  } else if (pointCount < MIN_POINT_COUNT) {
    showStatus(`Click ${MIN_POINT_COUNT - pointCount}${pointCount ? " more" : ""} control points on the floor.`);
  } else if (pointCount < RECOMMENDED_POINT_COUNT) {
    showStatus(`${heightMessage} Add more control points: with fewer than six, an incorrect one may go undetected.`);
  } else {
    showStatus(heightMessage);
  }
  getElement("save").disabled = incompleteIndex >= 0 || pointCount < MIN_POINT_COUNT || preview.problem !== null;
}

/** @param {number} index */
function selectPoint(index) {
  selectedIndex = index;
  controlPoints.forEach(({ row }, rowIndex) => {
    row.cells[0].textContent = String(rowIndex + 1);
    row.classList.toggle("selected", rowIndex === selectedIndex);
  });
  markerUpdaters.forEach((updateMarkers) => updateMarkers());
}

/** @param {number} index The control point to select. */
function handleEdit(index) {
  revision += 1;
  getElement("save").disabled = true;
  for (const input of controlPoints.flatMap(getInputs)) {
    input.setAttribute("aria-invalid", String(input.value !== "" && !Number.isFinite(parseMetres(input))));
  }
  selectPoint(index);
  updatePreview();
  updateReferencePerson();
}

/** @type {(pixel: Point) => ControlPoint} */
function addControlPoint(pixel) {
  /** @type {ControlPoint} */
  const point = { pixel, row: getElement("row-template").content.firstElementChild.cloneNode(true) };
  point.row.addEventListener("input", () => handleEdit(controlPoints.indexOf(point)));
  point.row.addEventListener("focusin", () => selectPoint(controlPoints.indexOf(point)));
  point.row.querySelector("button")?.addEventListener("click", () => {
    controlPoints.splice(controlPoints.indexOf(point), 1);
    point.row.remove();
    handleEdit(controlPoints.length - 1);
  });
  controlPoints.push(point);
  getElement("control-points").append(point.row);
  return point;
}

/** @param {Point} imageSize */
function initCameraView(imageSize) {
  /** @type {(pixel: Point) => Point} */
  const roundToTenths = ([x, y]) => [Math.round(10 * x) / 10, Math.round(10 * y) / 10];
  const view = new MarkerView(getElement("camera-image"), imageSize, {
    onClick(pixel) {
      getInputs(addControlPoint(roundToTenths(pixel)))[0].focus();
      handleEdit(controlPoints.length - 1);
    },
    onDrag(index, pixel) {
      controlPoints[index].pixel = roundToTenths(pixel);
      handleEdit(index);
    },
    onHover(pixel) {
      pointerPixel = pixel;
      updateReferencePerson();
    },
  });
  view.loadImage("camera-image");
  getElement("next-frame").onclick = () =>
    requestJson("camera-image", {}).then(() => view.loadImage(`camera-image?${Date.now()}`), showError);
  markerUpdaters.push(() => view.setMarkers(controlPoints.map((point) => point.pixel), selectedIndex));
}

/**
 * The view's coordinates are metres from the floor plan's top-left corner.
 * @param {Point[]} corners The ground positions of the top-left and bottom-right corners.
 */
function initFloorPlanView([topLeft, bottomRight]) {
  const signs = [0, 1].map((axis) => Math.sign(bottomRight[axis] - topLeft[axis]));
  /** @type {(position: Point | null) => Point | null} */
  const toViewPosition = (position) =>
    position && [(position[0] - topLeft[0]) * signs[0], (position[1] - topLeft[1]) * signs[1]];
  /** @type {(viewPosition: Point) => number[]} */
  const toGroundPosition = (viewPosition) =>
    viewPosition.map((offset, axis) => Math.round(1000 * (topLeft[axis] + offset * signs[axis])) / 1000);
  /** @type {(index: number, viewPosition: Point) => void} */
  const movePoint = (index, viewPosition) => {
    if (!controlPoints[index]) return showStatus("Click a control point in the camera image first.");
    setGroundPosition(controlPoints[index], toGroundPosition(viewPosition));
    handleEdit(index);
  };
  const size = /** @type {Point} */ (toViewPosition(bottomRight));
  const view = new MarkerView(getElement("plan"), size, {
    onClick: (viewPosition) => movePoint(selectedIndex, viewPosition),
    onDrag: movePoint,
  });
  view.loadImage("floor-plan");
  markerUpdaters.push(() => view.setMarkers(controlPoints.map(getGroundPosition).map(toViewPosition), selectedIndex));
}

async function saveControlPoints() {
  const requestRevision = revision;
  /** @type {string[]} */
  const messages = await requestJson("save", buildDraftRequest());
  savedRevision = requestRevision;
  showStatus(["Saved in the site file.", ...messages].join("\n"));
}

/** @param {Setup} setup */
function initPage(setup) {
  getElement("camera").textContent = setup.camera;
  initCameraView(setup.image_size);
  if (setup.plan) initFloorPlanView(setup.plan);
  setup.points.forEach((point) => setGroundPosition(addControlPoint(point.pixel), point.ground));
  handleEdit(-1);
  savedRevision = revision;
  getElement("save").onclick = () => saveControlPoints().catch(showError);
  addEventListener("beforeunload", (event) => revision !== savedRevision && event.preventDefault());
}

requestJson("setup").then(initPage).catch(showError);

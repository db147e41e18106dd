// Entry point: connects the API client to the map and the side panel.

import { TrackLayer, getPosition } from "./track-layer.js";
import { clearCanvas, drawCounts, drawGround } from "./draw.js";
import { fetchResource, repeatWithWatchdog, storeToken, subscribeToTicks } from "./api-client.js";
import { getElement, setText, updatePanel } from "./panel.js";
import { View, computeDistance } from "./view.js";

const STALE_TIMEOUT_MS = 2500;
const PANEL_UPDATE_INTERVAL_MS = 300;
const MAX_LISTED_EVENTS = 5;
const SELECTION_RADIUS_PX = 22;
/** Extra margin added when a track leaves the bounds, so that the view is refitted less often. */
const BOUNDS_PADDING_M = 1;

/** @type {Model} */
const model = {
  site: { name: "", cameras: [], zones: [], lines: [], floor_plan: null },
  floorPlanImage: null,
  status: { revision: 0, nodes: [], problems: [] },
  cameras: new Map(),
  nodes: new Map(),
  tick: { time_s: 0, people: [], zones: [], lines: [], events: [] },
  events: [],
  selection: null,
};
const view = new View(getElement("map"));
const trackLayer = new TrackLayer();
const [groundCanvas, trackCanvas] = /** @type {HTMLCanvasElement[]} */ ([getElement("ground"), getElement("tracks")]);

/** @param {AbortSignal} signal */
async function fetchStatus(signal) {
  /** @type {SiteStatus} */
  const status = await (await fetchResource("api/status", signal)).json();
  if (status.revision !== model.status.revision) await fetchSite(signal);
  /** @param {SiteStatus} siteStatus */
  const serialiseDrawnFields = (siteStatus) =>
    JSON.stringify(siteStatus.nodes.map((node) => [node.state, node.neighbours, node.disagrees_by_m]));
  if (serialiseDrawnFields(status) !== serialiseDrawnFields(model.status)) view.needsRedraw = true;
  model.status = status;
  model.nodes = new Map(status.nodes.map((node) => [node.camera, node]));
}

/** @param {AbortSignal} signal */
async function fetchSite(signal) {
  model.site = await (await fetchResource("api/site", signal)).json();
  model.cameras = new Map(model.site.cameras.map((camera) => [camera.name, camera]));
  document.title = `${model.site.name} · Crossview`;
  view.resetBounds(model.site);
  model.floorPlanImage = null;
  // Not awaited, because a large image can be slow to load.
  if (model.site.floor_plan) fetchFloorPlan().catch(console.warn);
}

async function fetchFloorPlan() {
  model.floorPlanImage = await createImageBitmap(await (await fetchResource("api/floor-plan")).blob());
  view.needsRedraw = true;
}

/** @param {Tick} tick */
function handleTick(tick) {
  model.tick = tick;
  model.events = [...tick.events.reverse(), ...model.events].slice(0, MAX_LISTED_EVENTS);
  trackLayer.applyTick(tick);
  const observedPeople = tick.people.filter((person) => person.cameras.length);
  if (!model.site.floor_plan) view.extendBounds(observedPeople.map(getPosition), BOUNDS_PADDING_M);
}

/** @param {Model["selection"]} target */
function toggleSelection(target) {
  model.selection = target === model.selection ? null : target;
  view.needsRedraw = true;
  updatePanel(model);
}

/** @param {Point} pixel */
function selectNearest(pixel) {
  /** @type {(target: string | number, position: Point) => { target: string | number, distancePx: number }} */
  const createCandidate = (target, position) => ({
    target,
    distancePx: computeDistance(pixel, view.toScreen(position)),
  });
  const [nearest] = [
    ...model.tick.people.map((person) => createCandidate(person.id, getPosition(person))),
    ...model.site.cameras.map((camera) => createCandidate(camera.name, camera.position)),
  ].sort((a, b) => a.distancePx - b.distancePx);
  toggleSelection(nearest && nearest.distancePx < SELECTION_RADIUS_PX ? nearest.target : null);
}

function updateConnectionStatus() {
  const ageMs = performance.now() - trackLayer.lastTickArrivalMs;
  const [isLive, hasReceivedTick] = [ageMs < STALE_TIMEOUT_MS, Number.isFinite(ageMs)];
  const isAnyNodeTracking = model.status.nodes.some((node) => node.state === "tracking");
  document.body.classList.toggle("live", isLive);
  setText(getElement("connection"), isLive ? "Live" : hasReceivedTick ? "Stale" : "Connecting");
  getElement("stale").hidden = isLive ? isAnyNodeTracking || !model.status.revision : !hasReceivedTick;
  const alertText = isLive ? "No node is tracking" : `No data for ${Math.round(ageMs / 1000)} s. Reconnecting…`;
  setText(getElement("stale"), alertText);
}

function drawFrame() {
  requestAnimationFrame(drawFrame);
  if (view.needsRedraw) drawGround(clearCanvas(groundCanvas, view), view, model);
  view.needsRedraw = false;
  const context = clearCanvas(trackCanvas, view);
  drawCounts(context, view, model);
  trackLayer.drawTracks(context, view, model);
}

function addEventListeners() {
  view.addEventListeners(trackCanvas, selectNearest);
  getElement("zoom-in").onclick = () => view.zoomBy(1.5);
  getElement("zoom-out").onclick = () => view.zoomBy(1 / 1.5);
  getElement("fit").onclick = () => view.enableAutoFit();
  document.body.onclick = (event) => {
    const row = /** @type {HTMLElement} */ (event.target).closest("li");
    if (row && row.dataset.selection) toggleSelection(JSON.parse(row.dataset.selection));
  };
  getElement("login").onsubmit = (event) => {
    event.preventDefault();
    storeToken(/** @type {HTMLInputElement} */ (getElement("token")).value);
  };
  addEventListener("api-response", (event) => {
    getElement("login").hidden = /** @type {CustomEvent} */ (event).detail !== 401;
  });
}

// The token is passed in the fragment, which browsers do not send, so it appears in no server log.
if (location.hash.startsWith("#token=")) {
  storeToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
addEventListeners();
repeatWithWatchdog(fetchStatus);
subscribeToTicks(handleTick);
setInterval(() => [updateConnectionStatus(), updatePanel(model)], PANEL_UPDATE_INTERVAL_MS);
drawFrame();

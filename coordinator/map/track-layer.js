// Draws the tracks, with their trails and ids, at positions interpolated between ticks.

import {
  BACKGROUND_COLOUR,
  TEXT_COLOUR,
  computeHue,
  drawText,
  fillPath,
  getCameraColour,
  strokePath,
  traceArc,
  tracePolyline,
} from "./draw.js";
import { computeDistance, interpolatePoints } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {CanvasRenderingContext2D} Context */
/**
 * @typedef {object} AnimatedTrack
 * @property {Person} person The track in the latest tick.
 * @property {Point} startPosition The drawn position when that tick arrived.
 * @property {Point} position The drawn position, which moves from `startPosition` to that of `person`.
 * @property {{ position: Point, timeS: number }[]} trail
 */

const TRAIL_DURATION_S = 6;
const TRAIL_SAMPLE_INTERVAL_S = 0.28;
/** Opacity is constant within a segment, which is much cheaper to draw than one opacity per sample. */
const TRAIL_SEGMENT_COUNT = 4;
const BODY_RADIUS_M = 0.22;
/** With more visible tracks than this, id labels would cover the markers, so none are drawn. */
const MAX_LABELLED_TRACKS = 100;
/** The cell size of the occupancy grid that keeps id labels from overlapping markers and each other. */
const LABEL_GRID_CELL_PX = 8;

/** Ids from live nodes have long serial numbers, of which the last digits suffice to distinguish tracks. */
export const formatShortId = (/** @type {number} */ id) => (id < 1e9 ? String(id) : `…${String(id).slice(-8)}`);

/** An id is serial number × 10⁴ + camera number, and the hue depends on both. */
export const getTrackColour = (/** @type {number} */ id) =>
  `hsl(${computeHue((Math.floor(id / 1e4) + id * 7) % 9973)} 90% 68%)`;

export class TrackLayer {
  constructor() {
    /** @type {Map<number, AnimatedTrack>} */
    this.tracks = new Map();
    this.timeS = 0;
    this.lastTickArrivalMs = -Infinity;
    this.intervalMs = 100;
  }

  /** @param {Tick} tick */
  applyTick({ time_s: timeS, people }) {
    this.intervalMs = Math.max(1, Math.min(1000, 1000 * (timeS - this.timeS)));
    [this.timeS, this.lastTickArrivalMs] = [timeS, performance.now()];
    const previousTracks = this.tracks;
    this.tracks = new Map();
    for (const person of people) {
      const position = getPosition(person);
      const track = previousTracks.get(person.id) || { person, startPosition: position, position, trail: [] };
      const trail = track.trail.filter((sample) => timeS - sample.timeS < TRAIL_DURATION_S);
      if (!trail.length || timeS - trail[trail.length - 1].timeS > TRAIL_SAMPLE_INTERVAL_S) {
        trail.push({ position: getPosition(track.person), timeS });
      }
      this.tracks.set(person.id, { person, startPosition: track.position, position: track.position, trail });
    }
  }

  /** @type {(context: Context, view: View, model: Model) => void} */
  drawTracks(context, view, model) {
    const fraction = Math.min(1, (performance.now() - this.lastTickArrivalMs) / this.intervalMs);
    const tracks = [...this.tracks.values()];
    for (const track of tracks) {
      track.position = interpolatePoints(track.startPosition, getPosition(track.person), fraction);
    }
    const nearViewport = tracks.filter((track) => view.containsPixel(view.toScreen(track.position), 8 * view.scale));
    const radiusPx = Math.max(3, Math.min(14, BODY_RADIUS_M * view.scale + 1));
    nearViewport.forEach((track) => drawTrail(context, view, track, radiusPx));
    nearViewport.forEach((track) => drawMarker(context, view, model, track, radiusPx));
    const visibleTracks = nearViewport.filter((track) => view.containsPixel(view.toScreen(track.position), 0));
    if (visibleTracks.length <= MAX_LABELLED_TRACKS) drawIdLabels(context, view, visibleTracks, radiusPx);
  }
}

/** @type {(person: Person) => Point} */
export const getPosition = (person) => [person.x, person.y];

/** @type {(context: Context, view: View, track: AnimatedTrack, radiusPx: number) => void} */
function drawTrail(context, view, { person, position, trail }, radiusPx) {
  const points = [...trail.map((sample) => sample.position), position].map((point) => view.toScreen(point)).reverse();
  const segmentCount = radiusPx > 4 ? TRAIL_SEGMENT_COUNT : 1;
  const samplesPerSegment = Math.ceil(TRAIL_DURATION_S / TRAIL_SAMPLE_INTERVAL_S / segmentCount);
  for (let segmentIndex = 0; segmentIndex < segmentCount; segmentIndex++) {
    context.globalAlpha = 0.75 * (1 - (segmentIndex + 0.5) / segmentCount);
    tracePolyline(context, points.slice(segmentIndex * samplesPerSegment, (segmentIndex + 1) * samplesPerSegment + 1));
    strokePath(context, getTrackColour(person.id), segmentCount > 1 ? 2.5 : 1);
  }
  context.globalAlpha = 1;
}

/**
 * Draws a disc, hollow while the track is only predicted, with an arc towards each camera that observes it.
 * @type {(context: Context, view: View, model: Model, track: AnimatedTrack, radiusPx: number) => void}
 */
function drawMarker(context, view, model, { person, position }, radiusPx) {
  const centre = view.toScreen(position);
  for (const name of person.cameras) {
    const camera = model.cameras.get(name);
    if (!camera) continue;
    const cameraPixel = view.toScreen(camera.position);
    if (model.selection === person.id || model.selection === name) {
      tracePolyline(context, [centre, cameraPixel]);
      strokePath(context, getCameraColour(model, name, 0.8), 1.25);
    }
    if (radiusPx > 3.5 && computeDistance(centre, cameraPixel) > radiusPx) {
      const bearing = Math.atan2(cameraPixel[1] - centre[1], cameraPixel[0] - centre[0]);
      traceArc(context, centre, radiusPx + 3.5, bearing - 0.36, bearing + 0.36);
      strokePath(context, getCameraColour(model, name), 2);
    }
  }
  traceArc(context, centre, radiusPx);
  fillPath(context, person.cameras.length ? getTrackColour(person.id) : BACKGROUND_COLOUR);
  if (model.selection === person.id) strokePath(context, TEXT_COLOUR, 2);
  else if (!person.cameras.length) strokePath(context, getTrackColour(person.id), 1.5);
}

/** @type {(context: Context, view: View, tracks: AnimatedTrack[], radiusPx: number) => void} */
function drawIdLabels(context, view, tracks, radiusPx) {
  /** @type {(left: number, top: number, right: number, bottom: number) => number[]} */
  const listCells = (...edges) => {
    const [left, top, right, bottom] = edges.map((edge) => Math.round(edge / LABEL_GRID_CELL_PX));
    const columnCount = right - left + 1;
    return Array.from({ length: columnCount * (bottom - top + 1) }, (_, index) => {
      return left + (index % columnCount) + 1e4 * (top + Math.floor(index / columnCount));
    });
  };
  const centres = tracks.map((track) => view.toScreen(track.position));
  const occupiedCells = new Set(
    centres.flatMap(([x, y]) => listCells(x - radiusPx, y - radiusPx, x + radiusPx, y + radiusPx)),
  );
  centres.forEach(([x, y], index) => {
    const text = formatShortId(tracks[index].person.id);
    const halfWidth = 3 * text.length;
    /** @param {number} labelY */
    const listLabelCells = (labelY) => listCells(x - halfWidth, labelY - 3, x + halfWidth, labelY + 3);
    const labelY = [y - radiusPx - 13, y + radiusPx + 14].find(
      (candidateY) => !listLabelCells(candidateY).some((cell) => occupiedCells.has(cell)),
    );
    if (labelY === undefined) return;
    listLabelCells(labelY).forEach((cell) => occupiedCells.add(cell));
    drawText(context, text, [x, labelY], TEXT_COLOUR);
  });
}

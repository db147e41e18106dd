// Canvas primitives, and drawing of the floor plan, grid, cameras, coverage, links, zones, lines and counts.

import { computeAimPoint, computeCentroid, computeDistance, interpolatePoints } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {CanvasRenderingContext2D} Context */

const style = getComputedStyle(document.documentElement);
export const BACKGROUND_COLOUR = style.getPropertyValue("--background");
export const TEXT_COLOUR = style.getPropertyValue("--text");
const MUTED_COLOUR = style.getPropertyValue("--muted");
const OK_COLOUR = style.getPropertyValue("--ok");
const WARNING_COLOUR = style.getPropertyValue("--warning");
export const ERROR_COLOUR = style.getPropertyValue("--error");
export const ZONE_COLOUR = "#a99bff";
export const LINE_COLOUR = "#f5d98b";
/** With more visible cameras than this, icons are drawn smaller and without names. */
const MAX_LABELLED_CAMERAS = 30;

/** Multiples of the golden angle give nearby values of `seed` distinct hues. */
export const computeHue = (/** @type {number} */ seed) => (seed * 137.508 + 70) % 360;

/** @type {(model: Model, cameraName: string, alpha?: number) => string} */
export function getCameraColour(model, cameraName, alpha = 1) {
  const node = model.nodes.get(cameraName);
  const hslComponents = node && node.state === "tracking" ? `${computeHue(node.number)} 75% 66%` : "220 10% 45%";
  return `hsl(${hslComponents} / ${alpha})`;
}

/** @type {(canvas: HTMLCanvasElement, view: View) => Context} */
export function clearCanvas(canvas, view) {
  const [width, height] = [view.width, view.height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {Context} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, view.width, view.height);
  context.font = `550 11px ${style.fontFamily}`;
  return Object.assign(context, { textBaseline: "middle", textAlign: "center", lineJoin: "round" });
}

/** @type {(context: Context, points: Point[]) => void} */
export function tracePolyline(context, points) {
  context.beginPath();
  points.forEach(([x, y]) => context.lineTo(x, y));
}

/** @type {(context: Context, colour: string | CanvasGradient, width: number, dashPattern?: number[]) => void} */
export function strokePath(context, colour, width, dashPattern = []) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).setLineDash(dashPattern);
  context.stroke();
}

/** @type {(context: Context, colour: string | CanvasGradient) => void} */
export function fillPath(context, colour) {
  Object.assign(context, { fillStyle: colour }).fill();
}

/** @type {(context: Context, pixel: Point, radius: number, startAngle?: number, endAngle?: number) => void} */
export function traceArc(context, [x, y], radius, startAngle = 0, endAngle = 2 * Math.PI) {
  context.beginPath();
  context.arc(x, y, radius, startAngle, endAngle);
}

/** @type {(context: Context, text: string, pixel: Point, colour: string) => void} */
export function drawText(context, text, [x, y], colour) {
  Object.assign(context, { fillStyle: colour }).fillText(text, x, y);
}

/** @type {(context: Context, text: string, pixel: Point, colour: string) => void} */
function drawLabel(context, text, [x, y], colour) {
  const halfWidth = context.measureText(text).width / 2;
  context.lineCap = "round";
  tracePolyline(context, [[x - halfWidth + 2, y], [x + halfWidth - 2, y]]);
  strokePath(context, `${BACKGROUND_COLOUR}d0`, 19);
  context.lineCap = "butt";
  drawText(context, text, [x, y + 0.5], colour);
}

/** @type {(context: Context, view: View, model: Model) => void} */
export function drawGround(context, view, model) {
  const { floor_plan, cameras } = model.site;
  context.save();
  if (floor_plan && model.floorPlanImage) {
    const [[left, top], [right, bottom]] = [view.toScreen(floor_plan.top_left), view.toScreen(floor_plan.bottom_right)];
    context.globalAlpha = 0.35;
    context.drawImage(model.floorPlanImage, left, top, right - left, bottom - top);
    context.globalAlpha = 1;
    // Calibration does not model walls, so coverage is clipped to the floor plan.
    tracePolyline(context, [[left, top], [right, top], [right, bottom], [left, bottom]]);
    context.clip();
  }
  cameras.forEach((camera) => drawCoverage(context, view, model, camera));
  context.restore();
  drawGrid(context, view);
  cameras.forEach((camera) => drawLinks(context, view, model, camera));
  drawZonesAndLines(context, view, model.site);
  const visibleCameras = cameras.filter((camera) => view.containsPixel(view.toScreen(camera.position), 30));
  const isDetailed = visibleCameras.length <= MAX_LABELLED_CAMERAS;
  visibleCameras.forEach((camera) => drawCamera(context, view, model, camera, isDetailed));
}

/** @type {(context: Context, view: View) => void} */
function drawGrid(context, view) {
  const minStepM = 60 / view.scale;
  const stepM = Math.min(...[1, 2, 5].map((mantissa) => mantissa * 10 ** Math.ceil(Math.log10(minStepM / mantissa))));
  const corners = [view.toGround([0, 0]), view.toGround([view.width, view.height])];
  for (const axis of [0, 1]) {
    const [minIndex, maxIndex] = corners.map((corner) => corner[axis] / stepM).sort((a, b) => a - b);
    for (let lineIndex = Math.ceil(minIndex); lineIndex <= maxIndex; lineIndex++) {
      const pixel = Math.round(view.toScreen([lineIndex * stepM, lineIndex * stepM])[axis]) + 0.5;
      tracePolyline(context, axis ? [[0, pixel], [view.width, pixel]] : [[pixel, 0], [pixel, view.height]]);
      strokePath(context, `${MUTED_COLOUR}${lineIndex ? "14" : "28"}`, 1);
      const isClearOfCorner = axis ? pixel < view.height - 24 : pixel > 44;
      const label = `${Number((lineIndex * stepM).toFixed(1))} m`;
      if (isClearOfCorner) {
        drawText(context, label, axis ? [22, pixel] : [pixel, view.height - 12], `${MUTED_COLOUR}b0`);
      }
    }
  }
}

/** @type {(context: Context, view: View, model: Model, camera: Camera) => void} */
function drawCoverage(context, view, model, camera) {
  const [pixel, polygon] = [view.toScreen(camera.position), camera.coverage.map((vertex) => view.toScreen(vertex))];
  const radiusPx = Math.max(...polygon.map((vertex) => computeDistance(pixel, vertex)));
  if (!view.containsPixel(pixel, radiusPx)) return;
  const isSelected = model.selection === camera.name;
  /** @type {(nearAlpha: number, farAlpha: number) => CanvasGradient} */
  const createGradient = (nearAlpha, farAlpha) => {
    const gradient = context.createRadialGradient(...pixel, 0, ...pixel, radiusPx);
    gradient.addColorStop(0, getCameraColour(model, camera.name, nearAlpha));
    gradient.addColorStop(0.45, getCameraColour(model, camera.name, farAlpha + (nearAlpha - farAlpha) / 8));
    gradient.addColorStop(1, getCameraColour(model, camera.name, farAlpha));
    return gradient;
  };
  tracePolyline(context, polygon);
  context.closePath();
  // Reduce the alpha with the neighbour count, or overlapping coverage would blend to grey.
  const fillAlpha = 0.2 / Math.sqrt(camera.neighbours.length + 1);
  fillPath(context, isSelected ? createGradient(0.35, 0.1) : createGradient(fillAlpha, 0));
  strokePath(context, isSelected ? createGradient(1, 0.7) : createGradient(0.5, 0.08), 1);
}

/**
 * Draws the half of each link nearest to `camera`, so that a one-way failure appears as a half-dashed line.
 * @type {(context: Context, view: View, model: Model, camera: Camera) => void}
 */
function drawLinks(context, view, model, camera) {
  const node = model.nodes.get(camera.name);
  for (const link of node ? node.neighbours : []) {
    const neighbour = model.cameras.get(link.camera);
    if (!neighbour) continue;
    const isSelected = model.selection === camera.name || model.selection === neighbour.name;
    const midpoint = interpolatePoints(camera.position, neighbour.position, 0.5);
    tracePolyline(context, [view.toScreen(camera.position), view.toScreen(midpoint)]);
    if (link.up) strokePath(context, `${OK_COLOUR}${isSelected ? "c0" : "38"}`, 1);
    else strokePath(context, `${ERROR_COLOUR}b0`, 1.25, [4, 5]);
  }
}

/** @type {(context: Context, view: View, model: Model, camera: Camera, isDetailed: boolean) => void} */
function drawCamera(context, view, model, camera, isDetailed) {
  const [pixel, aimPixel] = [view.toScreen(camera.position), view.toScreen(computeAimPoint(camera))];
  const node = model.nodes.get(camera.name);
  context.save();
  context.translate(...pixel);
  context.rotate(Math.atan2(aimPixel[1] - pixel[1], aimPixel[0] - pixel[0]));
  if (!isDetailed) context.scale(0.55, 0.55);
  tracePolyline(context, [[-10, -5], [3, -5], [3, -1.5], [10, -5], [10, 5], [3, 1.5], [3, 5], [-10, 5], [-10, -5]]);
  strokePath(context, `${BACKGROUND_COLOUR}90`, 3);
  fillPath(context, getCameraColour(model, camera.name));
  context.restore();

  /** @type {Point} */
  const labelPixel = [pixel[0], pixel[1] + (aimPixel[1] > pixel[1] ? -23 : 23)];
  if (node && node.state !== "tracking") {
    traceArc(context, pixel, isDetailed ? 14 : 8);
    strokePath(context, ERROR_COLOUR, 1.5);
    if (isDetailed) drawLabel(context, `${camera.name} · ${node.state.replace("_", " ")}`, labelPixel, ERROR_COLOUR);
  } else if (node && node.disagrees_by_m !== null) {
    traceArc(context, pixel, 14);
    strokePath(context, WARNING_COLOUR, 1.5);
    const warning = `${camera.name} · disagrees by ${node.disagrees_by_m.toFixed(1)} m`;
    drawLabel(context, warning, labelPixel, WARNING_COLOUR);
  } else if (isDetailed || model.selection === camera.name) {
    drawLabel(context, camera.name, labelPixel, TEXT_COLOUR);
  }
}

/** @type {(context: Context, view: View, site: Site) => void} */
function drawZonesAndLines(context, view, site) {
  for (const zone of site.zones) {
    tracePolyline(context, zone.polygon.map((vertex) => view.toScreen(vertex)));
    context.closePath();
    fillPath(context, `${ZONE_COLOUR}20`);
    strokePath(context, `${ZONE_COLOUR}b0`, 1.25);
  }
  for (const { from, to } of site.lines) {
    tracePolyline(context, [view.toScreen(from), view.toScreen(to)]);
    strokePath(context, LINE_COLOUR, 2);
    // The arrow points inwards: to the left of the direction from `from` to `to`.
    const [centre, arrowScale] = [interpolatePoints(from, to, 0.5), 5 / view.scale / computeDistance(from, to)];
    const [dx, dy] = [0, 1].map((axis) => (to[axis] - from[axis]) * arrowScale);
    const vertices = [[dx, dy], [-dx, -dy], [-1.8 * dy, 1.8 * dx]];
    tracePolyline(context, vertices.map(([x, y]) => view.toScreen([centre[0] + x, centre[1] + y])));
    fillPath(context, LINE_COLOUR);
  }
}

/** @type {(context: Context, view: View, model: Model) => void} */
export function drawCounts(context, view, { site, tick }) {
  /** @type {(text: string, polygon: Point[], colour: string) => void} */
  const drawLabelAbove = (text, polygon, colour) => {
    const points = polygon.map((vertex) => view.toScreen(vertex));
    const top = Math.min(...points.map((point) => point[1]));
    const isLargeEnough = points.some((point) => computeDistance(point, points[0]) > 20);
    if (!isLargeEnough) return;
    const [x] = computeCentroid(points.filter((point) => point[1] < top + 20));
    drawLabel(context, text, [x, top - 15], colour);
  };
  site.zones.forEach(({ name, polygon }, index) => {
    const count = tick.zones[index];
    if (count && count.name === name) drawLabelAbove(`${name} · ${count.occupancy}`, polygon, ZONE_COLOUR);
  });
  site.lines.forEach(({ name, from, to }, index) => {
    const count = tick.lines[index];
    if (count && count.name === name) drawLabelAbove(`${name} · ${formatCrossings(count)}`, [from, to], LINE_COLOUR);
  });
}

/** @param {Tick["lines"][0]} count */
export const formatCrossings = (count) => `${count.crossed_in} in · ${count.crossed_out} out`;

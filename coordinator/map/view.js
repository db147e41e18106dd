// The transform between ground coordinates in metres and screen pixels, and the input events that pan and zoom it.

const MARGIN_PX = 56;
const MIN_SCALE = 0.05;
const MAX_SCALE = 600;
/** A pointer that moves further than this is a drag, not a click. */
const DRAG_THRESHOLD_PX = 5;

export class View {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    this.width = this.height = 1;
    this.centre = [0, 0];
    /** Pixels per metre. */
    this.scale = 20;
    /** The direction of the x and y axes on the screen: 1 is right or down. */
    this.axisSigns = [1, -1];
    this.minBounds = [Infinity, Infinity];
    this.maxBounds = [-Infinity, -Infinity];
    /** While true, the view is fitted to the bounds. Panning or zooming clears it. */
    this.isAutoFit = true;
    this.needsRedraw = true;
    new ResizeObserver(() => {
      [this.width, this.height] = [element.clientWidth, element.clientHeight];
      this.updateFit();
    }).observe(element);
  }

  /** @type {(point: Point) => Point} */
  toScreen([x, y]) {
    return [
      this.width / 2 + (x - this.centre[0]) * this.scale * this.axisSigns[0],
      this.height / 2 + (y - this.centre[1]) * this.scale * this.axisSigns[1],
    ];
  }

  /** @type {(point: Point) => Point} */
  toGround([x, y]) {
    return [
      this.centre[0] + ((x - this.width / 2) / this.scale) * this.axisSigns[0],
      this.centre[1] + ((y - this.height / 2) / this.scale) * this.axisSigns[1],
    ];
  }

  /** @type {(point: Point, marginPx: number) => boolean} */
  containsPixel([x, y], marginPx) {
    return x > -marginPx && y > -marginPx && x < this.width + marginPx && y < this.height + marginPx;
  }

  /** @param {Site} site */
  resetBounds(site) {
    const plan = site.floor_plan;
    // Orient the axes as in the floor plan, so that its text is never mirrored.
    this.axisSigns = plan ? [0, 1].map((axis) => Math.sign(plan.bottom_right[axis] - plan.top_left[axis])) : [1, -1];
    [this.minBounds, this.maxBounds] = [[Infinity, Infinity], [-Infinity, -Infinity]];
    this.extendBounds([
      ...site.cameras.flatMap((camera) => [camera.position, computeAimPoint(camera)]),
      ...site.zones.flatMap((zone) => zone.polygon),
      ...site.lines.flatMap((line) => [line.from, line.to]),
      ...(plan ? [plan.top_left, plan.bottom_right] : []),
    ], 0);
  }

  /** @type {(points: Point[], paddingM: number) => void} */
  extendBounds(points, paddingM) {
    const outsidePoints = points.filter((point) =>
      point.some((coordinate, axis) => coordinate < this.minBounds[axis] || coordinate > this.maxBounds[axis]),
    );
    for (const point of outsidePoints) {
      this.minBounds = this.minBounds.map((min, axis) => (point[axis] < min ? point[axis] - paddingM : min));
      this.maxBounds = this.maxBounds.map((max, axis) => (point[axis] > max ? point[axis] + paddingM : max));
    }
    if (outsidePoints.length) this.updateFit();
  }

  updateFit() {
    this.needsRedraw = true;
    if (!this.isAutoFit || !Number.isFinite(this.minBounds[0])) return;
    const availablePx = [this.width, this.height].map((sizePx) => sizePx - 2 * Math.min(MARGIN_PX, sizePx / 8));
    this.centre = this.minBounds.map((min, axis) => (min + this.maxBounds[axis]) / 2);
    const extentM = this.minBounds.map((min, axis) => Math.max(4, this.maxBounds[axis] - min));
    this.scale = Math.min(...availablePx.map((sizePx, axis) => sizePx / extentM[axis]));
  }

  enableAutoFit() {
    this.isAutoFit = true;
    this.updateFit();
  }

  /** @type {(dx: number, dy: number) => void} */
  panBy(dx, dy) {
    this.centre = this.toGround([this.width / 2 - dx, this.height / 2 - dy]);
    [this.isAutoFit, this.needsRedraw] = [false, true];
  }

  /**
   * @param {number} factor
   * @param {Point} anchorPixel
   */
  zoomBy(factor, anchorPixel = [this.width / 2, this.height / 2]) {
    const anchorPosition = this.toGround(anchorPixel);
    this.scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, this.scale * factor));
    const [x, y] = this.toScreen(anchorPosition);
    this.panBy(anchorPixel[0] - x, anchorPixel[1] - y);
  }

  /** @type {(canvas: HTMLElement, onClick: (pixel: Point) => void) => void} */
  addEventListeners(canvas, onClick) {
    /** @type {Map<number, Point>} */
    const pointers = new Map();
    let dragDistancePx = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      dragDistancePx = pointers.size > 1 ? Infinity : 0;
    };
    canvas.onpointermove = (event) => {
      if (!pointers.has(event.pointerId)) return;
      const previous = [...pointers.values()];
      const current = [...pointers.set(event.pointerId, [event.offsetX, event.offsetY]).values()];
      const [from, to] = [computeCentroid(previous), computeCentroid(current)];
      dragDistancePx += computeDistance(from, to);
      if (dragDistancePx > DRAG_THRESHOLD_PX) this.panBy(to[0] - from[0], to[1] - from[1]);
      if (current.length === 2) {
        this.zoomBy(computeDistance(current[0], current[1]) / (computeDistance(previous[0], previous[1]) || 1), to);
      }
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (pointers.delete(event.pointerId) && dragDistancePx <= DRAG_THRESHOLD_PX) {
        onClick([event.offsetX, event.offsetY]);
      }
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 500), [event.offsetX, event.offsetY]);
    };
    this.element.onkeydown = (event) => this.handleKeyDown(event);
  }

  /** @param {KeyboardEvent} event */
  handleKeyDown({ key, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return;
    /** @type {(negativeKey: string, positiveKey: string) => number} */
    const computePanPx = (negativeKey, positiveKey) => 60 * (Number(key === negativeKey) - Number(key === positiveKey));
    if (key.startsWith("Arrow")) {
      this.panBy(computePanPx("ArrowLeft", "ArrowRight"), computePanPx("ArrowUp", "ArrowDown"));
    }
    if (["+", "=", "-"].includes(key)) this.zoomBy(key === "-" ? 1 / 1.5 : 1.5);
    if (key === "0") this.enableAutoFit();
  }
}

/** @type {(a: Point, b: Point) => number} */
export const computeDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @type {(a: Point, b: Point, fraction: number) => Point} */
export const interpolatePoints = (a, b, fraction) => [a[0] + (b[0] - a[0]) * fraction, a[1] + (b[1] - a[1]) * fraction];

/** @type {(points: Point[]) => Point} */
export const computeCentroid = (points) =>
  points.reduce((mean, point, index) => interpolatePoints(mean, point, 1 / (index + 1)));

/**
 * Returns a point towards the centroid of the camera's coverage, at most 3 × `height_m` away, because the coverage can
 * extend far beyond the walls.
 * @param {Camera} camera
 */
export function computeAimPoint({ position, coverage, height_m }) {
  const centre = computeCentroid(coverage);
  return interpolatePoints(position, centre, Math.min(1, (3 * height_m) / computeDistance(position, centre)));
}

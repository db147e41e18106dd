// An SVG image with zoom and pan, and numbered markers that the user adds by clicking and moves by dragging.

/**
 * @typedef {[number, number]} Point
 * @typedef {object} MarkerViewHandlers
 * @property {(position: Point) => void} onClick Called for a click on the image outside any marker.
 * @property {(index: number, position: Point) => void} onDrag Called when a marker is dragged or clicked.
 * @property {(position: Point) => void} [onHover]
 */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
/** A press becomes a drag once the pointer has moved farther than this, in screen pixels. */
const DRAG_THRESHOLD_PX = 4;
const MAX_ZOOM = 30;
const ZOOM_STEP = 1.2;

/** @type {(name: string, attributes: Record<string, string | number>) => SVGElement} */
function createSvgElement(name, attributes) {
  const element = document.createElementNS(SVG_NAMESPACE, name);
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, String(value)));
  return element;
}

export class MarkerView {
  /**
   * @param {SVGSVGElement} svg
   * @param {Point} size The size of the image, in the units of the marker positions.
   * @param {MarkerViewHandlers} handlers
   */
  constructor(svg, size, handlers) {
    this.svg = svg;
    this.size = size;
    /** @type {(Point | null)[]} */
    this.markerPositions = [];
    this.selectedIndex = -1;
    svg.removeAttribute("hidden");
    svg.setAttribute("viewBox", `0 0 ${size[0]} ${size[1]}`);
    svg.querySelector("image")?.setAttribute("width", String(size[0]));
    svg.querySelector("image")?.setAttribute("height", String(size[1]));
    svg.addEventListener("wheel", (event) => this.handleWheel(event));
    new ResizeObserver(() => this.renderMarkers()).observe(svg);
    this.addPointerListeners(handlers);
  }

  /** @param {MarkerViewHandlers} handlers */
  addPointerListeners(handlers) {
    const { svg, size } = this;
    /** @type {{event: PointerEvent, position: Point, markerIndex: number, isDrag: boolean} | null} */
    let press = null;
    svg.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      // The default action would take the focus from the input that the click handler focuses.
      event.preventDefault();
      svg.setPointerCapture(event.pointerId);
      const marker = /** @type {Element} */ (event.target).closest("[data-marker-index]");
      const markerIndex = Number(marker?.getAttribute("data-marker-index") ?? -1);
      press = { event, position: this.getEventPosition(event), markerIndex, isDrag: false };
    });
    svg.addEventListener("pointermove", (event) => {
      const position = this.getEventPosition(event);
      if (!press) return handlers.onHover?.(position);
      press.isDrag = press.isDrag || Math.hypot(event.x - press.event.x, event.y - press.event.y) > DRAG_THRESHOLD_PX;
      if (!press.isDrag) return;
      if (press.markerIndex >= 0) return handlers.onDrag(press.markerIndex, position);
      svg.viewBox.baseVal.x += press.position[0] - position[0];
      svg.viewBox.baseVal.y += press.position[1] - position[1];
    });
    svg.addEventListener("pointerup", () => {
      const click = press && !press.isDrag ? press : null;
      press = null;
      if (!click) return;
      const markerPosition = this.markerPositions[click.markerIndex];
      const isInsideImage = click.position.every((coordinate, axis) => coordinate >= 0 && coordinate <= size[axis]);
      if (markerPosition) handlers.onDrag(click.markerIndex, markerPosition);
      else if (isInsideImage) handlers.onClick(click.position);
    });
  }

  /** @param {string} url */
  loadImage(url) {
    this.svg.querySelector("image")?.setAttribute("href", url);
  }

  /**
   * @param {(Point | null)[]} positions A null position hides that marker.
   * @param {number} selectedIndex
   */
  setMarkers(positions, selectedIndex) {
    this.markerPositions = positions;
    this.selectedIndex = selectedIndex;
    this.renderMarkers();
  }

  /** Draws the markers at a constant size on screen. */
  renderMarkers() {
    const scale = 1 / (this.svg.getScreenCTM()?.a || 1);
    const markers = this.markerPositions.flatMap((position, index) => {
      if (!position) return [];
      const marker = createSvgElement("g", {
        transform: `translate(${position}) scale(${scale})`,
        "data-marker-index": index,
        class: index === this.selectedIndex ? "selected" : "",
      });
      const label = createSvgElement("text", { x: 11, y: -7 });
      label.textContent = String(index + 1);
      marker.append(createSvgElement("circle", { r: 8 }), createSvgElement("circle", { r: 0.5 }), label);
      return [marker];
    });
    this.svg.querySelector(".markers")?.replaceChildren(...markers);
  }

  /**
   * Converts the event's screen position to image coordinates.
   * @type {(event: MouseEvent) => Point}
   */
  getEventPosition(event) {
    const { x, y } = new DOMPoint(event.x, event.y).matrixTransform(this.svg.getScreenCTM()?.inverse());
    return [x, y];
  }

  /**
   * Zooms about the pointer. Zooming out beyond the image resets the view.
   * @param {WheelEvent} event
   */
  handleWheel(event) {
    event.preventDefault();
    const box = this.svg.viewBox.baseVal;
    const [x, y] = this.getEventPosition(event);
    const [width, height] = this.size;
    const factor = Math.max(ZOOM_STEP ** Math.sign(event.deltaY), width / MAX_ZOOM / box.width);
    const zoomedBox = [x + (box.x - x) * factor, y + (box.y - y) * factor, box.width * factor, box.height * factor];
    this.svg.setAttribute("viewBox", (zoomedBox[2] < width ? zoomedBox : [0, 0, width, height]).join(" "));
    this.renderMarkers();
  }
}

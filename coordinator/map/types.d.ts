// Responses of the HTTP API. docs/reference/outputs.md describes each field.

type Point = [number, number];

interface Site {
  name: string;
  cameras: Camera[];
  zones: { name: string; polygon: Point[] }[];
  lines: { name: string; from: Point; to: Point }[];
  floor_plan: { top_left: Point; bottom_right: Point } | null;
}

interface Camera {
  name: string;
  position: Point;
  height_m: number;
  coverage: Point[];
  neighbours: string[];
}

interface SiteStatus {
  revision: number;
  nodes: NodeStatus[];
  problems: string[];
}

interface NodeStatus {
  camera: string;
  number: number;
  state: "absent" | "tracking" | "no_frames" | "offline";
  fps: number;
  people: number;
  neighbours: { camera: string; up: boolean }[];
  clock_offset_s: number | null;
  disagrees_by_m: number | null;
}

interface Tick {
  time_s: number;
  people: Person[];
  zones: { name: string; occupancy: number; entered: number }[];
  lines: { name: string; crossed_in: number; crossed_out: number }[];
  events: SiteEvent[];
}

interface Person {
  id: number;
  x: number;
  y: number;
  vx: number;
  vy: number;
  cameras: string[];
}

interface SiteEvent {
  time_s: number;
  kind: "enter" | "leave" | "cross";
  name: string;
  id: number;
  direction: "in" | "out" | null;
  dwell_s: number | null;
}

// The page's state.

interface Model {
  site: Site;
  floorPlanImage: ImageBitmap | null;
  status: SiteStatus;
  cameras: Map<string, Camera>;
  nodes: Map<string, NodeStatus>;
  tick: Tick;
  /** Newest first. */
  events: SiteEvent[];
  /** The selected camera's name or track's id. */
  selection: string | number | null;
}

/** One row of a list in the side panel. */
interface ListEntry {
  colour: string;
  title: string;
  value?: string;
  detail?: string;
  severity?: string;
  /** The value of `Model.selection` that a click on the row sets. */
  selection?: string | number;
}

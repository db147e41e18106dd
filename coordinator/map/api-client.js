// The client of the coordinator's HTTP API. It retries indefinitely.

const RETRY_INTERVAL_MS = 1000;
/** A broken connection may never close, so one that is idle for this long is aborted and reopened. */
const IDLE_TIMEOUT_MS = 5000;

/** @param {string} token */
export function storeToken(token) {
  sessionStorage.setItem("token", token);
}

/**
 * Sends a GET request with the stored token, and dispatches its status code as an `api-response` event.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function fetchResource(path, signal) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  dispatchEvent(new CustomEvent("api-response", { detail: response.status }));
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response;
}

/**
 * Runs `task` indefinitely, with `RETRY_INTERVAL_MS` between runs. A run is aborted if `IDLE_TIMEOUT_MS` passes
 * without a call to `resetWatchdog`.
 * @param {(signal: AbortSignal, resetWatchdog: () => void) => Promise<void>} task
 */
export async function repeatWithWatchdog(task) {
  for (;;) {
    const controller = new AbortController();
    let timer = 0;
    const resetWatchdog = () => {
      clearTimeout(timer);
      timer = setTimeout(() => controller.abort(), IDLE_TIMEOUT_MS);
    };
    resetWatchdog();
    await task(controller.signal, resetWatchdog).catch(console.debug);
    await new Promise((resolve) => setTimeout(resolve, RETRY_INTERVAL_MS));
  }
}

/** @param {(tick: Tick) => void} onTick */
export function subscribeToTicks(onTick) {
  repeatWithWatchdog(async (signal, resetWatchdog) => {
    const response = await fetchResource("api/tracks/stream", signal);
    const body = /** @type {ReadableStream} */ (response.body);
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let partialLine = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      resetWatchdog();
      const lines = (partialLine + chunk.value).split("\n");
      partialLine = lines.pop() || "";
      lines.forEach((line) => onTick(JSON.parse(line)));
    }
  });
}

// Requests to the calibration server.

/**
 * Sends a POST request if there is a `body`, and a GET request otherwise. Rejects with a message for the user.
 * @type {(path: string, body?: object) => Promise<any>}
 */
export async function requestJson(path, body = undefined) {
  const options = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && options).catch(() => Promise.reject("crossview calibrate has stopped."));
  return response.ok ? response.json() : Promise.reject(await response.text());
}

/**
 * Returns a function that runs `task` without overlap. Any calls during a run cause one more run after it.
 * @param {() => Promise<void>} task
 * @param {(error: unknown) => void} onError
 */
export function coalesceCalls(task, onError) {
  let isRunning = false;
  let isPending = false;
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      await task().catch(onError);
    }
    isRunning = false;
  };
}

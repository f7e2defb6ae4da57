// Talking to the server. Every failure becomes an Error with a line fit to show.

const GONE = "The studio has stopped. Start it again from the terminal.";
const PAGE = crypto.randomUUID();
// A browser finishes a request after its tab has closed only if the request is small.
const KEEPALIVE_BYTES = 16_000;

export const TOKEN = new URLSearchParams(location.search).get("token");

async function send(method, path, body, { signal, outliveTab } = {}) {
  const json = body !== undefined && !(body instanceof Blob);
  const content = json ? JSON.stringify(body) : body;
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    body: content,
    keepalive: Boolean(outliveTab) && content.length < KEEPALIVE_BYTES,
    headers: { Authorization: `Bearer ${TOKEN}`, "Content-Type": json ? "application/json" : "application/octet-stream" },
  }).catch(() => Promise.reject(new Error(GONE)));
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  const error = new Error(answer.error ?? "Something went wrong. The terminal has the details.");
  throw Object.assign(error, { refused: response.status === 400 });
}

export const call = async (...request) => (await send(...request)).json();
export const sample = async () => new File([await (await send("GET", "sample")).blob()], "sample.exr");
export const downloadAddress = (key) => `api/downloads/${key}?token=${TOKEN}`;

/** A function that runs the work given to it, one piece after another. */
export function serially() {
  let last = Promise.resolve();
  return (work) => (last = last.catch(() => {}).then(work));
}

/** A series of requests, of which the server finishes only the newest. */
export class Channel {
  #number = 0;

  constructor(purpose) {
    this.name = `${purpose}-${PAGE}`;
  }

  /** The response, or null if the request was cancelled or overtaken. */
  async #post(path, body) {
    const response = await send("POST", `${path}?channel=${this.name}&number=${++this.#number}`, body);
    return response.status === 204 ? null : response;
  }

  async call(path, body) {
    return (await this.#post(path, body))?.json();
  }

  async frame(view) {
    const response = await this.#post("frame", view);
    if (!response) return null;
    const facts = JSON.parse(response.headers.get("Tonewright-Frame"));
    const values = new Uint8ClampedArray(await response.arrayBuffer());
    const colorSpace = facts.gamut === "p3" ? "display-p3" : "srgb";
    return { ...facts, colorSpace, image: new ImageData(values, ...facts.pixels, { colorSpace }) };
  }

  progress() {
    return call("GET", `channels/${this.name}`).catch(() => null);
  }

  cancel() {
    call("DELETE", `channels/${this.name}?number=${this.#number}`).catch(() => {});
  }
}

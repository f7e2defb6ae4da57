// Talking to the server. Every failure becomes an Error with a line fit to show.

const GONE = "The studio has stopped. Start it again from the terminal.";
const PAGE = crypto.randomUUID();

async function send(method, path, body, signal) {
  const json = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    body: json ? JSON.stringify(body) : body,
    headers: { "Content-Type": json ? "application/json" : "application/octet-stream" },
  }).catch(() => Promise.reject(new Error(GONE)));
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? "Something went wrong. The terminal has the details.");
}

export const call = async (...request) => (await send(...request)).json();
export const sample = async () => new File([await (await send("GET", "sample")).blob()], "sample.exr");

/** A line of requests, of which the server finishes only the newest. */
export class Lane {
  #number = 0;

  constructor(name) {
    this.name = `${name}-${PAGE}`;
  }

  /** The response, or null if the request was cancelled or overtaken. */
  async #post(path, body) {
    const response = await send("POST", `${path}?lane=${this.name}&number=${++this.#number}`, body);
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
    return { ...facts, image: new ImageData(values, ...facts.pixels) };
  }

  progress() {
    return call("GET", `lanes/${this.name}`).catch(() => null);
  }

  cancel() {
    call("DELETE", `lanes/${this.name}?number=${this.#number}`).catch(() => {});
  }
}

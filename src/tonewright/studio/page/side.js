// One side of the wipe: it fetches whatever it lacks for the present view, and paints it.

import { Channel } from "./api.js";
import { make, picked } from "./dom.js";
import { isSlow } from "./edits.js";
import { withClippingMarked } from "./levels.js";
import { showProgress } from "./messages.js";
import { settingsWhere } from "./state.js";

// How long a slider must rest before its draft is replaced.
const REST_MS = 150;
// Those for which the server has no quick draft.
const COSTLY = settingsWhere(({ group }) => !group || group === "merging");

const covers = ([left, top, width, height], [x, y, across, down]) =>
  left <= x && top <= y && left + width >= x + across && top + height >= y + down;

export class Side {
  #channel;
  #layers;
  #subject = null;
  /** The size of the newest frame, which changes with the geometry. */
  #size;
  #key;
  #failedKey;
  #request = null;
  #timer;
  #clipping = false;

  /** `listener` hears of each frame, of a failure, and of the user's cancelling. */
  constructor(element, camera, listener) {
    Object.assign(this, { element, camera, listener });
    this.#channel = new Channel(element.id);
    // The whole picture lies under the crop, and shows at the edges during a pan.
    this.#layers = Object.fromEntries(
      ["whole", "crop"].map((name) => [name, { canvas: make("canvas", { className: name }) }]),
    );
    element.append(this.#layers.whole.canvas, this.#layers.crop.canvas);
  }

  /** `subject` holds the request's edit, output and plain, and the file's version. Null stops. */
  show(subject) {
    this.#subject = subject;
    this.#key = JSON.stringify(subject);
    if (this.#key !== this.#failedKey) this.#failedKey = null;
    this.update();
  }

  retry() {
    this.#failedKey = null;
    this.update();
  }

  markClipping(on) {
    this.#clipping = on;
    for (const layer of Object.values(this.#layers)) if (layer.frame) this.#paint(layer);
  }

  update() {
    this.#timer = clearTimeout(this.#timer);
    if (this.#request?.costlyPart !== this.#costlyPart()) this.#abandon();
    const need = this.#subject && !this.#failedKey && this.#need();
    if (need) this.#pursue(need);
    this.#place();
    this.element.ariaBusy = Boolean(this.#request || this.#timer);
  }

  /** The most pressing thing that is not yet on the screen. */
  #need() {
    const { whole, crop } = this.#layers;
    const fit = this.camera.fitBox();
    const overview = { layer: whole, urgent: true, view: { ...fit, draft: true } };
    if (!this.camera.zoom || !this.#isOfSubject(whole)) {
      if (whole.key !== this.#key) return overview;
      const sharp = !whole.frame.draft && whole.fit === JSON.stringify(fit);
      return sharp ? null : { layer: whole, view: fit };
    }
    const box = this.camera.visibleBox(this.#size);
    const view = { corner: box.slice(0, 2), width: box[2], height: box[3] };
    if (crop.key !== this.#key) return { layer: crop, urgent: true, view: { ...view, draft: true } };
    if (!covers(crop.frame.box, box)) {
      // A new frame shifts the view while its slider still moves, and must not wait for exact pixels.
      return { layer: crop, urgent: true, view: { ...view, draft: crop.frame.draft } };
    }
    if (crop.frame.draft) return { layer: crop, view };
    return whole.key === this.#key ? null : { ...overview, urgent: false };
  }

  /** One request at a time, so a fast drag skips values instead of queueing them. */
  #pursue(need) {
    if (need.urgent && !this.#request?.urgent) this.#fetch(need);
    else if (!this.#request) this.#timer = setTimeout(() => this.#fetch(need), REST_MS);
  }

  /** All that costs more than a slider. When that changes, the work under way is of no use. */
  #costlyPart() {
    const { edit, version, plain } = this.#subject ?? {};
    return JSON.stringify(edit ? [edit.picture, picked(edit.settings, COSTLY), version, plain] : null);
  }

  async #fetch({ layer, view, urgent }) {
    this.#timer = null;
    const [subject, key, fit] = [this.#subject, this.#key, JSON.stringify(this.camera.fitBox())];
    const request = (this.#request = { urgent, costlyPart: this.#costlyPart() });
    const fail = (error) => {
      this.#failedKey = this.#key;
      this.listener.failed(error, subject);
    };
    if (urgent || isSlow(subject.edit.settings)) {
      const cancel = () => {
        this.#abandon();
        fail(null);
        this.update();
      };
      request.endProgress = showProgress(() => this.#channel.progress(), cancel);
    }
    const { edit, output, plain } = subject;
    const frame = await this.#channel.frame({ edit, output, plain, ...view }).catch((error) => error);
    request.endProgress?.();
    if (request !== this.#request) return;
    this.#request = null;
    if (frame instanceof Error) fail(frame);
    else if (frame) {
      Object.assign(layer, { frame, subject, key, fit });
      this.#size = frame.size;
      this.#paint(layer);
      this.listener.painted(frame, subject, layer === this.#layers.whole);
    }
    this.update();
  }

  #abandon() {
    if (!this.#request) return;
    this.#request.endProgress?.();
    this.#request = null;
    this.#channel.cancel();
  }

  #isOfSubject(layer) {
    const [has, wants] = [layer.subject, this.#subject];
    return Boolean(has && wants) && has.edit.picture === wants.edit.picture && has.version === wants.version;
  }

  #paint(layer) {
    const { image, alpha, colorSpace } = layer.frame;
    // A canvas keeps the colour space that it was first used with.
    if (colorSpace !== (layer.colorSpace ??= colorSpace)) {
      layer.canvas.replaceWith((layer.canvas = layer.canvas.cloneNode()));
      layer.colorSpace = colorSpace;
    }
    const { canvas } = layer;
    canvas.classList.toggle("alpha", alpha);
    if (canvas.width !== image.width) canvas.width = image.width;
    if (canvas.height !== image.height) canvas.height = image.height;
    canvas.getContext("2d", { colorSpace }).putImageData(this.#clipping ? withClippingMarked(image) : image, 0, 0);
  }

  #place() {
    const { whole, crop } = this.#layers;
    this.element.classList.toggle("waiting", !this.#isOfSubject(whole));
    whole.canvas.hidden = !whole.frame;
    // A crop from before the last change must not cover a newer overview.
    const outdated = crop.key !== this.#key && whole.key === this.#key;
    crop.canvas.hidden = !this.camera.zoom || !this.#isOfSubject(crop) || outdated;
    for (const { canvas, frame } of [whole, crop]) {
      if (canvas.hidden) continue;
      const place = this.camera.place(frame.size, frame.box);
      for (const [name, length] of Object.entries(place)) canvas.style[name] = `${length}px`;
      canvas.classList.toggle("exact", canvas === crop.canvas && !frame.draft);
    }
  }
}

// Where a picture lies on the stage. Sizes are in the screen's own pixels, so that 100% is exact.

import { clamp } from "./dom.js";

const MARGIN = 16;

export class Camera {
  /** Screen pixels to an image pixel, or 0 to fit. */
  zoom = 0;
  /** The point at the middle of the stage, as shares of the image's width and height. */
  #centre = [0.5, 0.5];

  constructor(stage) {
    this.stage = stage;
    this.measure();
  }

  measure() {
    const { clientWidth, clientHeight } = this.stage;
    this.room = [clientWidth, clientHeight].map((side) => Math.round(side * devicePixelRatio) || 1);
  }

  fitBox() {
    const margins = Math.round(2 * MARGIN * devicePixelRatio);
    const [width, height] = this.room.map((side) => Math.max(side - margins, 1));
    return { width, height };
  }

  #scale(size) {
    if (this.zoom) return this.zoom;
    const [{ width, height }, longSide] = [this.fitBox(), Math.max(...size)];
    const scale = Math.min(width / size[0], height / size[1], Math.max(devicePixelRatio, 1));
    // As the server rounds it, so that the browser has nothing to resample.
    return Math.max(Math.floor(scale * longSide + 1e-6), 1) / longSide;
  }

  /** Of the image's top left corner. A picture never leaves an edge that it could fill. */
  #origin(size) {
    return this.room.map((room, axis) => {
      const length = Math.round(size[axis] * this.#scale(size));
      const wanted = room / 2 - this.#centre[axis] * length;
      return Math.round(length <= room ? (room - length) / 2 : clamp(wanted, room - length, 0));
    });
  }

  /** A box of image pixels on the stage, in CSS pixels. */
  place(size, box = [0, 0, ...size]) {
    const [x, y] = this.#origin(size);
    const [left, top, width, height] = box.map((each) => Math.round(each * this.#scale(size)));
    const css = (length) => length / devicePixelRatio;
    return { left: css(x + left), top: css(y + top), width: css(width), height: css(height) };
  }

  /** The left, top, width and height of the image pixels on the stage. */
  visibleBox(size) {
    const [scale, origin] = [this.#scale(size), this.#origin(size)];
    const start = origin.map((at) => Math.max(Math.floor(-at / scale), 0));
    const end = origin.map((at, axis) => Math.min(Math.ceil((this.room[axis] - at) / scale), size[axis]));
    return [...start, end[0] - start[0], end[1] - start[1]];
  }

  /** Zoom about a point of the stage, in CSS pixels; by default its middle. */
  zoomTo(zoom, size, point) {
    const at = point?.map((each) => each * devicePixelRatio) ?? this.room.map((room) => room / 2);
    const [scale, origin] = [this.#scale(size), this.#origin(size)];
    this.zoom = zoom;
    this.#centre = size.map((side, axis) => {
      const pixel = (at[axis] - origin[axis]) / scale;
      return (pixel + (this.room[axis] / 2 - at[axis]) / this.#scale(size)) / side;
    });
  }

  /** Move the picture by CSS pixels. */
  pan(size, shift) {
    this.#centre = size.map((side, axis) => {
      const length = side * this.#scale(size);
      const least = Math.min(this.room[axis] / 2 / length, 0.5);
      const from = clamp(this.#centre[axis], least, 1 - least);
      return clamp(from - (shift[axis] * devicePixelRatio) / length, least, 1 - least);
    });
  }
}

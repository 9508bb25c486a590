// The pool in two dimensions. Faint points take the colour of the model's guess.

import { bandColour } from "./amounts.js";
import { colourOf } from "./classes.js";
import { $ } from "./dom.js";

const PADDING = 10;

let points = { sample: [], labelled: [] };
let colours = [];
let here = null;
let queued = false;

new ResizeObserver(schedule).observe($("map"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", schedule);

/** `bands` are those of amounts, or null. */
export function showMap(map, bands) {
  points = map;
  colours = bands?.map((_, index) => bandColour(index, bands.length)) ?? map.colours.map((colour) => colourOf({ colour }));
  schedule();
}

export function pointAt(place) {
  if (String(place) === String(here)) return;
  here = place;
  schedule();
}

function schedule() {
  if (!queued) requestAnimationFrame(draw);
  queued = true;
}

function draw() {
  queued = false;
  const canvas = $("map");
  const { clientWidth: width, clientHeight: height } = canvas;
  const { color: ink, borderColor: paper } = getComputedStyle(canvas);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const circle = ([x, y], radius) => {
    pen.beginPath();
    pen.arc(PADDING + x * (width - 2 * PADDING), PADDING + (1 - y) * (height - 2 * PADDING), radius, 0, 2 * Math.PI);
  };
  const disc = (point, radius) => {
    circle(point, radius);
    pen.fillStyle = colours[point[2]] ?? "#8890a4";
    pen.fill();
  };

  pen.globalAlpha = 0.3;
  for (const point of points.sample) disc(point, 1.6);
  Object.assign(pen, { globalAlpha: 1, strokeStyle: paper, lineWidth: 1 });
  for (const point of points.labelled) {
    disc(point, points.labelled.length > 400 ? 2.6 : 3.6);
    pen.stroke();
  }
  Object.assign(pen, { strokeStyle: ink, lineWidth: 1.8 });
  for (const radius of here ? [3, 8] : []) {
    circle(here, radius);
    pen.stroke();
  }
}

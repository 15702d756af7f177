// The controls, the curves and the contour. A place on a plot is in percent.
const form = document.forms[0];
const all = (selector, within = form) => [...within.querySelectorAll(selector)];
const cards = all(".input"), pair = all(".pair select"), [canvas] = all("canvas");
const MOST_CURVES = 12; // with more inputs, only the curves in view are drawn
const SHADES = [[247, 251, 232], [178, 223, 190], [78, 179, 211], [16, 84, 150]];

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const mix = (a, b, share) => a + share * (b - a);
const rounded = (value, span) => +value.toFixed(clamp(2 - Math.floor(Math.log10(span)), 0, 100));
const placeOf = ({levels, low, high}, value) =>
  100 * (levels ? (value + 0.5) / levels.length : high > low ? (value - low) / (high - low) : 0.5);

/** Round numbers that span the values in at most about `count` steps. */
function ticksOf(values, count) {
  const [low, high] = [Math.min, Math.max].map(end => end(...values.filter(Number.isFinite)));
  const rough = Math.max(high - low, 1e-9 * Math.abs(high), 1e-30) / count;
  const step = [1, 2, 5, 10].map(n => n * 10 ** Math.floor(Math.log10(rough))).find(n => n >= rough);
  const first = Math.floor(low / step), length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({length}, (_, at) => rounded((first + at) * step, step));
}

/** Predict in one batch: the settings as they are, then each curve, then the contour's grid. */
function redraw() {
  const now = all("[name=value]").map(control => parseFloat(control.value));
  const inView = card => Math.abs(card.getBoundingClientRect().top - innerHeight / 2) < innerHeight;
  const shown = INPUTS.filter(({at}) => cards.length <= MOST_CURVES || inView(cards[at]));
  const curves = [{}, ...shown.flatMap(({at, values}) => values.map(value => ({[at]: value})))];
  const [x, y] = pair.map(select => INPUTS[select.selectedIndex]);
  const grid = x ? y.grid.flatMap(up => x.grid.map(across => ({[x.at]: across, [y.at]: up}))) : [];
  const cells = now.map((value, at) => [...curves, ...grid].map(changed => changed[at] ?? value));
  const {columns, warningOf, distance} = predict(cells);

  const outputs = OUTPUTS.map(keys => keys.map(key => [...columns[key]]));
  all(".answer").forEach((tile, at) => {
    const [value, low, high] = outputs[at].map(values => values[0]);
    const text = number => rounded(number, Math.min(high - low || Infinity, Math.abs(number) || 1));
    all("b", tile)[0].textContent = form.verdict ? `${(100 * value).toFixed(1)}%` : text(value);
    for (const span of all("small span", tile)) span.textContent = `${text(low)} to ${text(high)}`;
  });
  if (form.verdict) form.verdict.value = Object.values(columns)[0][0];
  form.warning.value = warningOf(0);

  const output = outputs[form.output.value], end = curves.length;
  const ticks = form.verdict ? [0, 0.5, 1] : ticksOf(output.flatMap(ys => ys.slice(0, end)), 6);
  const height = value => 100 * (ticks.at(-1) - value) / (ticks.at(-1) - ticks[0]);
  const scale = ticks.map(tick => `<g><text x="-6" y="${height(tick)}%">${tick}</text>
    <line x2="100%" y1="${height(tick)}%" y2="${height(tick)}%"/></g>`).join("");
  let start = 1;
  for (const input of shown) {
    const own = values => [...values.slice(start, start + input.values.length)];
    const marks = curve(input, own(distance), ...output.map(values => own(values).map(height)));
    const here = clamp(placeOf(input, now[input.at]), 0, 100);
    const dot = isNaN(here) ? "" : `<circle r="5" cx="${here}%" cy="${height(output[0][0])}%"/>`;
    all("svg", cards[input.at])[0].innerHTML =
      `<svg viewBox="0 0 100 100" preserveAspectRatio="none">${marks}</svg>${scale}${dot}`;
    start += input.values.length;
  }
  if (x) drawContour(x, y, output[0].slice(end), distance.slice(end), now);
}

function curve(input, distances, heights, lows = heights, highs = heights) {
  const xs = input.values.map(value => placeOf(input, value));
  const points = ys => ys.map((y, at) => [xs[at], y]);
  const edges = [0, ...xs.slice(1).map((x, at) => (xs[at] + x) / 2), 100];
  const far = distances.map((distance, at) =>
    distance > FAR ? `<path class="far" d="M${edges[at]} 0H${edges[at + 1]}V100H${edges[at]}"/>` : "");
  const dots = xs.map((x, at) => `<path class="bar" d="M${x} ${lows[at]}V${highs[at]}"/>
    <path class="dot" d="M${x} ${heights[at]}h.01"/>`);
  const line = `<polygon points="${[...points(lows), ...points(highs).reverse()]}"/>
    <polyline points="${points(heights)}"/>`;
  return far.join("") + (input.levels ? dots.join("") : line);
}

/** For each line of pixels: the grid lines on either side, and how far it lies between them. */
function between(input, pixels) {
  const places = input.grid.map(value => placeOf(input, value) / 100 * pixels);
  return Array.from({length: pixels}, (_, pixel) => {
    const level = Math.floor(pixel / pixels * places.length);
    const next = Math.max(1, places.findIndex(place => place >= pixel));
    const share = (pixel - places[next - 1]) / (places[next] - places[next - 1] || Infinity);
    return input.levels ? {from: level, to: level, share: 0} : {from: next - 1, to: next, share};
  });
}

function drawContour(x, y, values, distances, now) {
  const levels = ticksOf(values, 12), count = levels.length - 1, {width, height} = canvas;
  const colours = levels.map((_, level) => {
    const place = Math.min((level + 0.5) / count, 0.999) * (SHADES.length - 1), at = Math.floor(place);
    return SHADES[at].map((shade, channel) => mix(shade, SHADES[at + 1][channel], place - at));
  });
  const bands = values.map(value => count * (value - levels[0]) / (levels[count] - levels[0]));
  const across = between(x, width), image = new ImageData(width, height), pixels = image.data;
  between(y, height).reverse().forEach(({from, to, share}, row) => {
    const [band, far] = [bands, distances].map(grid => x.grid.map((_, at, {length}) =>
      mix(grid[from * length + at], grid[to * length + at], share)));
    across.forEach(({from, to, share}, column) => {
      const colour = colours[mix(band[from], band[to], share) | 0], pixel = 4 * (row * width + column);
      for (let channel = 0; channel < 3; channel++) pixels[pixel + channel] = colour[channel];
      pixels[pixel + 3] = mix(far[from], far[to], share) > FAR && (row + column) % 8 < 5 ? 0 : 255;
    });
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  all(".key")[0].innerHTML =
    levels.map((level, at) => `<span style="border-color: rgb(${colours[at]})">${level}</span>`).join("");
  all(".here")[0].style = `left: ${placeOf(x, now[x.at])}%; bottom: ${placeOf(y, now[y.at])}%`;
  all(".pair .ends").forEach((ends, side) =>
    ends.replaceWith(all(".ends", cards[[x, y][side].at])[0].cloneNode(true)));
}

form.oninput = ({target}) => {
  const [box, slider] = all("input", target.closest(".input") ?? target), {min, max} = target;
  if (target == slider) box.value = clamp(rounded(+slider.value, max - min), min, max);
  if (target == box) slider.value = box.value;
  redraw();
};
form.onsubmit = event => event.preventDefault();
form.onreset = () => { setTimeout(redraw); };
if (cards.length > MOST_CURVES) onscroll = onresize = redraw;
redraw();
